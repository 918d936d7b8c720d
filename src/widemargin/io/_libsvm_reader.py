"""Reads LIBSVM's text models. Memory follows what the file holds, never what it claims."""

import os
from array import array
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from widemargin import _pairs
from widemargin._kernels import Kernel
from widemargin._model import Imported
from widemargin._report import REPORT
from widemargin._types import Floats, Ints, Matrix
from widemargin.io import _state
from widemargin.io._atomic import FilePath
from widemargin.io._faults import BadModelError, blaming, corrupted, require, truncated
from widemargin.io._fields import State, imported_report, matrix_state
from widemargin.io._kernel_state import DENSITY_MARKS, LIBSVM_KERNELS, kernel_state
from widemargin.io._libsvm_layout import KERNEL_PARAMETERS, LARGEST_INT, MACHINE_NAMES, OneVsOne

Lines: TypeAlias = Iterator[tuple[int, list[str]]]  # each one's number and words

KEYS = frozenset(
    {"svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho", "label"}
    | {"probA", "probB", "prob_density_marks", "nr_sv"}
)


def load_libsvm(path: FilePath) -> Any:
    """Read a text model of LIBSVM, of any of its five types.

    The result predicts as ``svm-predict`` does: by vote, even if it carries probabilities, with
    ties going to the label that the file lists first. It takes any number of columns. Column j is
    index j + 1, and missing ones are zero.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR or OneClassSVM
        Fitted, with ``classes_`` sorted. What the file does not record, such as ``C``, has its
        default.

    Raises
    ------
    ValueError
        If the file is truncated, corrupted or inconsistent. It says which.
    """
    with blaming(os.fspath(path)), open(path, encoding="utf-8-sig", errors="replace") as file:
        lines = _split(file)
        header = _Header(lines)
        machine = MACHINE_NAMES[header.word("svm_type", MACHINE_NAMES)]
        kernel, parameters = _kernel(header)
        model = _state.MACHINES[machine](**parameters)
        state = _fitted_state(header, lines, kernel, machine)
        _state.restore_fitted(model, state)
    return model.set_params(probability=True) if state.get("calibration") else model


def _split(file: Iterable[str]) -> Lines:
    started = False
    for number, line in enumerate(file, 1):
        if not (words := line.partition("#")[0].split()):
            continue
        cut_short = not line.endswith("\n")
        if not started and words[0] not in KEYS and not (cut_short and words[0] in "svm_type"):
            raise BadModelError(
                f"is not a LIBSVM model in UTF-8, or is corrupted: it starts with {words[0]!a:.30}"
            )
        if cut_short:  # a shortened number or vector would read as a good one
            raise truncated(f"line {number} has no line ending (if it is whole, add one)")
        started = True
        yield number, words


class _Header:
    """The lines before "SV"."""

    def __init__(self, lines: Lines) -> None:
        self._lines: dict[str, list[str]] = {}
        for number, (key, *words) in lines:
            if key == "SV" and not words:
                return
            if key not in KEYS:
                raise corrupted(f"line {number} starts with the unknown word {key!a:.30}")
            require(key not in self._lines, f"line {number} repeats {key}")
            self._lines[key] = words
        raise truncated("it ends before its support vectors")

    def __contains__(self, key: str) -> bool:
        return key in self._lines

    def word(self, key: str, options: Iterable[str]) -> str:
        (word,) = self._words(key, 1)
        require(word in options, f"its {key} is {word!a:.30}, not one of {', '.join(options)}")
        return word

    def floats(self, key: str, count: int) -> Floats:
        values = np.array(self._numbers(key, count, float))
        require(np.isfinite(values).all(), f"{key} holds NaN or infinity")
        return values

    def integers(self, key: str, count: int, low: int = 0) -> Ints:
        values = self._numbers(key, count, int)
        require(all(low <= value <= LARGEST_INT for value in values), f"{key} is out of range")
        return np.array(values, np.int64)

    def _numbers(self, key: str, count: int, kind: type) -> list[Any]:
        words = self._words(key, count)
        try:
            return [kind(word) for word in words]
        except ValueError as error:
            raise corrupted(f"{key} holds a bad number ({error!s:.80})") from None

    def _words(self, key: str, count: int) -> list[str]:
        require(key in self, f"it has no {key} line")
        words = self._lines[key]
        require(len(words) == count, f"{key} has {len(words)} values, not {count}")
        return words


def _kernel(header: _Header) -> tuple[Kernel, dict[str, Any]]:
    """The kernel, and the same as an estimator's parameters."""
    name = LIBSVM_KERNELS[header.word("kernel_type", LIBSVM_KERNELS)]
    parameters: dict[str, Any] = {
        key: (header.integers if key == "degree" else header.floats)(key, 1).item()
        for key in KERNEL_PARAMETERS.get(name, ())
    }
    return Kernel(name, **parameters), {"kernel": name, **parameters}


def _fitted_state(header: _Header, lines: Lines, kernel: Kernel, machine: str) -> State:
    classes, count = (header.integers(key, 1).item() for key in ("nr_class", "total_sv"))
    classifies, precomputed = machine.endswith("SVC"), kernel.name == "precomputed"
    if classifies and classes == 1:
        raise BadModelError("was trained on only one class, and a classifier needs at least two")
    require(classes >= 2 if classifies else classes == 2, f"nr_class cannot be {classes}")
    problems = _pairs.pair_count(classes)
    intercept = -header.floats("rho", problems)
    dual_coef, vectors = _read_vectors(lines, count, classes - 1, 0 if precomputed else 1)
    layout = OneVsOne(np.arange(count), np.array([count]), dual_coef, intercept, None)
    state: State = {}
    if classifies:
        layout, imported, state = _sort_classes(header, layout, classes)
    else:
        imported = _probability_model(header, machine)

    vectors = vectors[layout.vectors]
    support = _serial_numbers(vectors) - 1 if precomputed else np.arange(count)
    rows = int(support.max(initial=-1)) + 1
    return state | {
        "features": None,
        "feature_names": None,
        "kernel": kernel_state(kernel),
        "support": support.astype(np.int32),
        "support_vectors": np.empty((0, 0)) if precomputed else matrix_state(vectors),
        "n_support": layout.n_support.astype(np.int32),
        "dual_coef": layout.dual_coef,
        "intercept": layout.intercept,
        "squared_norms": np.full(problems, np.nan) if precomputed else None,
        "training_shape": [rows, rows if precomputed else int(vectors.shape[1])],
        "C": 1.0,
        "report": imported_report(REPORT, problems),
        "imported": imported._replace(any_width=True)._asdict(),
    }


def _read_vectors(lines: Lines, count: int, slots: int, first_index: int) -> tuple[Floats, Matrix]:
    """The coefficients, `slots` by vectors, and the vectors as CSR."""
    coefficients, values, indices, starts = array("d"), array("d"), array("i"), array("q", [0])
    for number, words in lines:
        require(len(starts) <= count, f"line {number} lies beyond total_sv {count}")
        require(len(words) >= slots, f"line {number} has fewer than {slots} coefficients")
        try:
            coefficients.extend(map(float, words[:slots]))
            for word in words[slots:]:
                index, value = word.split(":")
                indices.append(int(index))
                values.append(float(value))
        except (ValueError, OverflowError):
            expected = "a coefficient" if slots == 1 else f"{slots} coefficients"
            raise corrupted(f"line {number} is not {expected} and index:value pairs") from None
        starts.append(len(values))
    if len(starts) <= count:
        raise truncated(f"it holds {len(starts) - 1} of its {count} support vectors")
    columns = np.array(indices, np.int64) - first_index
    require((columns >= 0).all(), f"a support vector has an index below {first_index}")
    shape = count, int(columns.max(initial=0)) + 1
    vectors = sp.csr_array((np.array(values), columns, np.array(starts)), shape)
    return np.array(coefficients).reshape(count, slots).T.copy(), vectors


def _serial_numbers(vectors: Matrix) -> Ints:
    numbers = vectors.data
    single = vectors.shape[1] == 1 and (np.diff(vectors.indptr) == 1).all()
    whole = (numbers >= 1) & (numbers <= LARGEST_INT) & (numbers == np.floor(numbers))
    require(single and whole.all(), "a precomputed kernel's support vector is not 0:serial_number")
    return np.asarray(numbers, np.int64)


def _sort_classes(
    header: _Header, layout: OneVsOne, classes: int
) -> tuple[OneVsOne, Imported, State]:
    labels = header.integers("label", classes, -LARGEST_INT - 1)
    require(len(np.unique(labels)) == classes, "a label appears twice")
    layout = layout._replace(n_support=header.integers("nr_sv", classes))
    require(layout.n_support.sum() == len(layout.vectors), "nr_sv does not add up to total_sv")
    if "probA" in header or "probB" in header:
        slopes, offsets = (header.floats(key, len(layout.intercept)) for key in ("probA", "probB"))
        layout = layout._replace(sigmoids=(slopes, offsets))
    order = np.argsort(labels)
    layout = layout.reordered(order).with_other_signs()
    calibration = layout.sigmoids and {
        "slopes": layout.sigmoids[0],
        "offsets": layout.sigmoids[1],
        "present": np.ones(classes, bool),
    }
    state = {"classes": labels[order], "class_weight": np.ones(classes), "calibration": calibration}
    return layout, Imported(label_order=np.argsort(order)), state


def _probability_model(header: _Header, machine: str) -> Imported:
    require("label" not in header, f"it has labels, but {machine} is no classifier")
    if machine == "OneClassSVM" and "prob_density_marks" in header:
        return Imported(density_marks=header.floats("prob_density_marks", DENSITY_MARKS))
    if machine != "OneClassSVM" and "probA" in header:
        return Imported(noise_scale=header.floats("probA", 1).item())
    return Imported()
