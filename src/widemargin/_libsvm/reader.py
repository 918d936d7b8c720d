"""Reads LIBSVM's text models. Memory follows what the file holds, never what it claims."""

import os
from array import array
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from widemargin._common import pairs
from widemargin._common.atomic import FilePath
from widemargin._common.calibration import Calibration
from widemargin._common.faults import BadModelError, corrupted, naming_source, require, truncated
from widemargin._common.fields import Fields
from widemargin._common.report import blank_reports
from widemargin._common.sparse import Csr
from widemargin._common.task import Classes
from widemargin._common.types import Floats, Ints, Matrix
from widemargin._core import MachineKind
from widemargin._kernel import state
from widemargin._kernel.imported import DENSITY_MARKS, Imported
from widemargin._kernel.kernels import KERNELS, Kernel
from widemargin._kernel.model import KernelFit, KernelModel
from widemargin._libsvm.layout import LARGEST_INT, OneVsOne

Lines: TypeAlias = Iterator[tuple[int, list[str]]]  # each one's number and words

KEYS = frozenset(
    {"svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho", "label"}
    | {"probA", "probB", "prob_density_marks", "nr_sv"}
)


def read_model(path: FilePath) -> tuple[MachineKind, KernelFit]:
    with naming_source(os.fspath(path)), open(path, encoding="utf-8-sig", errors="replace") as file:
        lines = _split(file)
        header = _Header(lines)
        kind = MachineKind[header.word("svm_type", MachineKind.__members__)]
        unchecked = _record(header, lines, _kernel(header), kind)
        return kind, state.restore(Fields(state.capture(unchecked)), None)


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


def _kernel(header: _Header) -> Kernel:
    names = {spec.libsvm_name: name for name, spec in KERNELS.items() if spec.libsvm_name}
    name = names[header.word("kernel_type", names)]
    parameters: dict[str, Any] = {
        key: (header.integers if key == "degree" else header.floats)(key, 1).item()
        for key in KERNELS[name].parameters
    }
    return Kernel(name, **parameters)


def _record(header: _Header, lines: Lines, kernel: Kernel, kind: MachineKind) -> KernelFit:
    classes, count = (header.integers(key, 1).item() for key in ("nr_class", "total_sv"))
    classifies, precomputed = kind.name.endswith("svc"), kernel.name == "precomputed"
    if classifies and classes == 1:
        raise BadModelError("was trained on only one class, and a classifier needs at least two")
    require(classes >= 2 if classifies else classes == 2, f"nr_class cannot be {classes}")
    problems = pairs.pair_count(classes)
    intercept = -header.floats("rho", problems)
    dual_coef, vectors = _read_vectors(lines, count, classes - 1, 0 if precomputed else 1)
    layout = OneVsOne(np.arange(count), np.array([count]), dual_coef, intercept, None)
    labels = calibration = None
    if classifies:
        layout, imported, labels = _sort_classes(header, layout, classes)
        calibration = layout.sigmoids and Calibration(*layout.sigmoids, np.ones(classes, bool))
    else:
        imported = _probability_model(header, kind)

    vectors = vectors[layout.vectors]
    support = _serial_numbers(vectors) - 1 if precomputed else np.arange(count)
    rows = int(support.max(initial=-1)) + 1
    model = KernelModel(
        kernel,
        pairs.one_vs_one(classes if classifies else 0),
        support.astype(np.int32),
        np.empty((0, 0)) if precomputed else vectors,
        layout.n_support.astype(np.int32),
        pairs.from_dual_coef(layout.dual_coef, layout.n_support),
        layout.intercept,
        np.full(problems, np.nan) if precomputed else None,
        imported._replace(any_width=True),
    )
    shape = rows, rows if precomputed else int(vectors.shape[1])
    return KernelFit(model, blank_reports(problems), shape, 1.0, labels, calibration)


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
    vectors = Csr(np.array(values), columns, np.array(starts), shape).to_scipy()
    return np.array(coefficients).reshape(count, slots).T.copy(), vectors


def _serial_numbers(vectors: Matrix) -> Ints:
    numbers = vectors.data
    single = vectors.shape[1] == 1 and (np.diff(vectors.indptr) == 1).all()
    whole = (numbers >= 1) & (numbers <= LARGEST_INT) & (numbers == np.floor(numbers))
    require(single and whole.all(), "a precomputed kernel's support vector is not 0:serial_number")
    return np.asarray(numbers, np.int64)


def _sort_classes(
    header: _Header, layout: OneVsOne, classes: int
) -> tuple[OneVsOne, Imported, Classes]:
    labels = header.integers("label", classes, -LARGEST_INT - 1)
    require(len(np.unique(labels)) == classes, "a label appears twice")
    layout = layout._replace(n_support=header.integers("nr_sv", classes))
    require(layout.n_support.sum() == len(layout.vectors), "nr_sv does not add up to total_sv")
    if "probA" in header or "probB" in header:
        slopes, offsets = (header.floats(key, len(layout.intercept)) for key in ("probA", "probB"))
        layout = layout._replace(sigmoids=(slopes, offsets))
    order = np.argsort(labels)
    layout = layout.reordered(order).with_other_signs()
    return layout, Imported(label_order=np.argsort(order)), Classes(labels[order], np.ones(classes))


def _probability_model(header: _Header, kind: MachineKind) -> Imported:
    require("label" not in header, f"it has labels, but {kind.name} is no classifier")
    if kind == MachineKind.one_class and "prob_density_marks" in header:
        return Imported(density_marks=header.floats("prob_density_marks", DENSITY_MARKS))
    if kind != MachineKind.one_class and "probA" in header:
        return Imported(noise_scale=header.floats("probA", 1).item())
    return Imported()
