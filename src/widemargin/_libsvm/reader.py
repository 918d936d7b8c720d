"""Reads LIBSVM's text models. Memory follows what the file holds, never what it claims."""

import os
import warnings
from collections.abc import Callable, Iterable
from typing import Any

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
from widemargin._libsvm.layout import LARGEST_INT, OneVsOne, are_ints
from widemargin._libsvm.text import DECODING, Rows, Text, numbers

KEYS = frozenset(
    {"svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho", "label"}
    | {"probA", "probB", "prob_density_marks", "nr_sv"}
)


def read_model(
    path: FilePath, zero_based: bool, as_matrix: Callable[[Csr], Matrix] = Csr.to_scipy
) -> tuple[MachineKind, KernelFit]:
    """`as_matrix` gives the support vectors their form."""
    with naming_source(os.fspath(path)), open(path, **DECODING) as file:
        text = Text(file)
        header = _Header(text)
        kind = MachineKind[header.word("svm_type", MachineKind.__members__)]
        unchecked = _record(header, text, kind, zero_based, as_matrix)
        fitted = state.restore(Fields(state.capture(unchecked)), None)
    if text.cut_short:
        doubt = "If the file was cut short, its last support vector is wrong"
        warnings.warn(f"{os.fspath(path)} has no last line ending. {doubt}.", stacklevel=3)
    return kind, fitted


class _Header:
    """The lines before "SV"."""

    def __init__(self, text: Text) -> None:
        self._lines: dict[str, tuple[list[str], int]] = {}
        while (words := text.words()) != ["SV"]:
            key = words[0] if words else ""
            if not words or (text.cut_short and (self._lines or key in "svm_type")):
                raise truncated("it ends before its support vectors")
            if key not in KEYS and not self._lines:
                found = f"it starts with {key!a:.30}"
                raise BadModelError(f"is not a LIBSVM model in UTF-8, or is corrupted: {found}")
            if key not in KEYS:
                raise corrupted(f"line {text.line} starts with the unknown word {key!a:.30}")
            require(key not in self._lines, f"line {text.line} repeats {key}")
            self._lines[key] = words[1:], text.line

    def __contains__(self, key: str) -> bool:
        return key in self._lines

    def word(self, key: str, options: Iterable[str]) -> str:
        (word,), _ = self._line(key, 1)
        require(word in options, f"its {key} is {word!a:.30}, not one of {', '.join(options)}")
        return word

    def floats(self, key: str, count: int) -> Floats:
        words, line = self._line(key, count)
        try:
            return numbers(words, line)
        except ValueError as error:
            raise corrupted(f"{key}, on {error}") from None

    def integers(self, key: str, count: int, low: int = 0) -> Ints:
        values = self.floats(key, count)
        require(are_ints(values, low).all(), f"{key} is out of range, or not whole")
        return values.astype(np.int64)

    def _line(self, key: str, count: int) -> tuple[list[str], int]:
        require(key in self, f"it has no {key} line")
        words, line = self._lines[key]
        require(len(words) == count, f"{key} has {len(words)} values, not {count}")
        return words, line


def _kernel(header: _Header) -> Kernel:
    names = {spec.libsvm_name: name for name, spec in KERNELS.items() if spec.libsvm_name}
    name = names[header.word("kernel_type", names)]
    parameters: dict[str, Any] = {
        key: (header.integers if key == "degree" else header.floats)(key, 1).item()
        for key in KERNELS[name].parameters
    }
    return Kernel(name, **parameters)


def _record(
    header: _Header, text: Text, kind: MachineKind, zero_based: bool, as_matrix: Any
) -> KernelFit:
    kernel = _kernel(header)
    classes, count = (header.integers(key, 1).item() for key in ("nr_class", "total_sv"))
    classifies, precomputed = kind.name.endswith("svc"), kernel.name == "precomputed"
    if classifies and classes == 1:
        raise BadModelError("was trained on only one class, and a classifier needs at least two")
    require(classes >= 2 if classifies else classes == 2, f"nr_class cannot be {classes}")
    problems = pairs.pair_count(classes)
    intercept = -header.floats("rho", problems)
    rows = _read_vectors(text, count, classes - 1)
    layout = OneVsOne(np.arange(count), np.array([count]), rows.leading.T, intercept, None)
    labels = calibration = None
    if classifies:
        layout, imported, labels = _sort_classes(header, layout, classes)
        calibration = layout.sigmoids and Calibration(*layout.sigmoids, np.ones(classes, bool))
    else:
        imported = _probability_model(header, kind)

    if precomputed:
        support, vectors = _serial_numbers(rows.entries)[layout.vectors] - 1, np.empty((0, 0))
        shape = (int(support.max(initial=-1)) + 1,) * 2
    else:
        support, vectors = np.arange(count), as_matrix(_columns(rows.entries, zero_based))
        vectors, shape = vectors[layout.vectors], vectors.shape
    model = KernelModel(
        kernel,
        pairs.one_vs_one(classes if classifies else 0),
        support.astype(np.int32),
        vectors,
        layout.n_support.astype(np.int32),
        pairs.from_dual_coef(layout.dual_coef, layout.n_support),
        layout.intercept,
        np.full(problems, np.nan) if precomputed else None,
        imported._replace(any_width=True, zero_based=zero_based),
    )
    return KernelFit(model, blank_reports(problems), shape, 1.0, labels, calibration)


def _read_vectors(text: Text, count: int, coefficients: int) -> Rows:
    try:
        rows = text.rest(coefficients, "coefficient")
    except ValueError as error:
        raise (truncated if text.cut_short else corrupted)(str(error)) from None
    if len(rows.lines) < count:
        raise truncated(f"it holds {len(rows.lines)} of its {count} support vectors")
    require(len(rows.lines) == count, f"it holds more support vectors than total_sv, {count}")
    return rows


def _columns(entries: Csr, zero_based: bool) -> Csr:
    first, (rows, width) = 0 if zero_based else 1, entries.shape
    if (entries.indices < first).any():
        raise BadModelError("uses index 0. Pass zero_based=True, so that column j is index j")
    return entries._replace(indices=entries.indices - first, shape=(rows, max(width - first, 1)))


def _serial_numbers(entries: Csr) -> Ints:
    single = entries.shape[1] <= 1 and len(entries.data) == entries.shape[0]
    valid = single and are_ints(entries.data, 1).all()
    require(valid, "a precomputed kernel's support vector is not 0:serial_number")
    return entries.data.astype(np.int64)


def _sort_classes(
    header: _Header, layout: OneVsOne, classes: int
) -> tuple[OneVsOne, Imported, Classes]:
    labels = header.integers("label", classes, -LARGEST_INT - 1)
    require(len(set(labels)) == classes, "a label appears twice")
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
        marks = header.floats("prob_density_marks", DENSITY_MARKS)
        require((marks[:-1] <= marks[1:]).all(), "prob_density_marks do not ascend")
        return Imported(density_marks=marks)
    if kind != MachineKind.one_class and "probA" in header:
        return Imported(noise_scale=header.floats("probA", 1).item())
    return Imported()
