"""The command line: LIBSVM's svm-train, svm-predict and svm-scale. See docs/command-line.md."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from widemargin._cli.arguments import parse
from widemargin._cli.run import run

# As a shell reports a death by SIGINT and by SIGPIPE.
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None, command: Sequence[str] = ()) -> int:
    """Run a command, and return its exit status. Each error or warning is one line."""
    words = [*command, *(sys.argv[1:] if argv is None else argv)]
    if words[:1] == ["run"]:  # a script's arguments, errors and warnings are its own
        return run(words[1:])
    options = parse(words)

    def say(message: object) -> None:
        print(f"widemargin {options.command}:", *str(message).splitlines(), file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            _load(options.command, own_process=argv is None).run(options)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as under `| head`. Python would try again to flush as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else error)
    except (ValueError, MemoryError, RuntimeError) as error:
        say(str(error) or "out of memory")
    else:
        return 0
    return 1


def _load(command: str, own_process: bool) -> ModuleType:
    """Imports take most of a small job's time, and a fifth of that can be saved."""
    if own_process:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # unused, its threads would only spin
        gc.disable()
    module = import_module(f"{__name__}.{command}")
    if own_process:
        gc.freeze()  # so that no collection goes through the modules, not even at exit
        gc.enable()
    return module
