"""The flags of the three commands, with LIBSVM's letters and defaults."""

import math
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from widemargin._version import __version__


class Parser(ArgumentParser):
    """Leaves -h free, as it means shrinking."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(add_help=False, allow_abbrev=False, **settings)
        self.add_argument("--help", action="help", help="show this help and exit")
        self.add_argument("--version", action="version", version=f"widemargin {__version__}")

    def flag(self, letter: str, name: str, kind: Any, default: Any, text: str, **more: Any) -> None:
        text += "" if default is None else " (default %(default)s)"
        self.add_argument(letter, dest=name, type=kind, default=default, help=text, **more)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _number(kind: type, wanted: str, accepts: Callable[[Any], bool]) -> Callable[[str], Any]:
    def convert(word: str) -> Any:
        try:
            if accepts(value := kind(word)):
                return value
        except ValueError:
            pass
        raise ArgumentTypeError(f"expected {wanted}, but got {word.strip()!r}")

    return convert


FINITE = _number(float, "a finite number", math.isfinite)
POSITIVE = _number(float, "a finite number above 0", lambda x: 0 < x < math.inf)
COST = _number(float, "a number above 0", lambda x: x > 0)
NOT_NEGATIVE = _number(float, "a finite number of at least 0", lambda x: 0 <= x < math.inf)
SHARE = _number(float, "a number above 0 and at most 1", lambda x: 0 < x <= 1)
SWITCH = _number(int, "0 or 1", lambda n: n in (0, 1))
TYPE = _number(int, "0, 1, 2, 3 or 4", lambda n: 0 <= n <= 4)
DEGREE = _number(int, "a whole number of at least 0", lambda n: 0 <= n < 2**31)
FOLDS = _number(int, "a whole number of at least 2", lambda n: n >= 2)
COUNT = _number(int, "a whole number of at least 1", lambda n: 1 <= n < 2**62)
JOBS = _number(int, "a whole number other than 0", lambda n: n != 0)
DEVICE = "where kernel values are computed: cpu, cuda, or such as cuda:1"

# As in svm-train, these flags are checked only by the machines (-s) or kernels (-t) that use them.
USED_BY = (
    ("-d", "degree", DEGREE, "kernel_type", {1}),
    ("-g", "gamma", NOT_NEGATIVE, "kernel_type", {1, 2, 3}),
    ("-c", "C", COST, "svm_type", {0, 3, 4}),
    ("-n", "nu", SHARE, "svm_type", {1, 2, 4}),
    ("-p", "epsilon", NOT_NEGATIVE, "svm_type", {3}),
)


def parse(argv: Sequence[str]) -> Namespace:
    parser = Parser(prog="widemargin", description="Support vector machines, with LIBSVM's flags.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, add_arguments, text in (
        ("train", _train, "Train a model, as svm-train does."),
        ("predict", _predict, "Predict with a model, as svm-predict does."),
        ("scale", _scale, "Scale data to standard output, as svm-scale does."),
    ):
        command = commands.add_parser(name, help=text, description=text)
        add_arguments(command)
        command.add_argument("-q", dest="quiet", action="store_true", help="no progress or summary")
        command.flag("--jobs", "jobs", JOBS, None, "threads to use (default: all cores)")
    commands.add_parser("run", help="Run a Python script with our machines in sklearn.svm.")
    options = parser.parse_args([part for word in argv for part in _for_argparse(word)])
    for letter, name, convert, choice, users in USED_BY if options.command == "train" else ():
        train, word = commands.choices["train"], str(getattr(options, name))
        try:
            used = getattr(options, choice) in users
            setattr(options, name, convert(word) if used else train.get_default(name))
        except ArgumentTypeError as error:
            train.error(f"argument {letter}: {error}")
    options.verbose = sys.stderr.isatty() and not options.quiet
    return options


def _for_argparse(word: str) -> list[str]:
    """Splits the label from -w. A space keeps a number such as -1e-3 from reading as a flag."""
    if re.match(r"-w[-+]?\d", word):
        return ["-w", f" {word[2:]}"]
    return [f" {word}"] if re.match(r"-\.?\d", word) else [word]


def _train(parser: Parser) -> None:
    flag = parser.flag
    flag("-s", "svm_type", TYPE, 0, "0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR")
    flag("-t", "kernel_type", TYPE, 2, "0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed")
    flag("-d", "degree", str, 3, "the polynomial's degree")
    flag("-g", "gamma", str, 0, "the kernel's gamma; 0 means 1 / the largest index")
    flag("-r", "coef0", FINITE, 0.0, "the constant in the polynomial and sigmoid kernels")
    flag("-c", "C", str, 1.0, "C, for C-SVC, epsilon-SVR and nu-SVR")
    flag("-n", "nu", str, 0.5, "nu, for nu-SVC, one-class and nu-SVR")
    flag("-p", "epsilon", str, 0.1, "the half-width of epsilon-SVR's tube")
    flag("-m", "cache_size", POSITIVE, 100.0, "the kernel cache, in MB")
    flag("-e", "tol", POSITIVE, 0.001, "the violation of optimality to stop at")
    flag("-h", "shrinking", SWITCH, 1, "1 to set aside rows that have settled")
    flag("-b", "probability", SWITCH, 0, "1 to fit a probability model too")
    weight = "as in -w1 5: for C-SVC, multiply that class's C by the weight"
    pair = {"nargs": 2, "action": "append", "metavar": ("LABEL", "WEIGHT")}
    flag("-w", "weights", FINITE, None, weight, **pair)
    flag("-v", "folds", FOLDS, None, "cross-validate in this many folds, and write no model")
    flag("--max-support", "max_support", COUNT, None, "the most support vectors, for -s 0, 2 or 3")
    flag("--device", "device", str, "cpu", DEVICE)
    parser.add_argument("training_file")
    parser.add_argument("model_file", nargs="?", help="default: the training file's name + .model")


def _predict(parser: Parser) -> None:
    parser.flag("-b", "probability", SWITCH, 0, "1 to write probabilities too")
    parser.flag("--device", "device", str, "cpu", DEVICE)
    parser.add_argument("test_file")
    parser.add_argument("model_file")
    parser.add_argument("output_file")


def _scale(parser: Parser) -> None:
    flag = parser.flag
    flag("-l", "lower", FINITE, -1.0, "what each feature's least value becomes")
    flag("-u", "upper", FINITE, 1.0, "what each feature's greatest value becomes")
    limits = {"nargs": 2, "metavar": ("LOWER", "UPPER")}
    flag("-y", "target_limits", FINITE, None, "scale the targets too, to these limits", **limits)
    flag("-s", "save_file", str, None, "write the ranges to this file")
    flag("-r", "restore_file", str, None, "use the ranges and limits in this file")
    parser.add_argument("data_file")
