"""Reads LIBSVM's text models, which the core checks; see csrc/text/model_file.h."""

import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin import _core
from widemargin._common import pairs
from widemargin._common.atomic import FilePath
from widemargin._common.calibration import Calibration
from widemargin._common.context import Context
from widemargin._common.faults import BadModelError, naming_source
from widemargin._common.fields import Fields
from widemargin._common.report import blank_reports
from widemargin._common.sparse import Csr
from widemargin._common.task import Classes
from widemargin._common.types import Floats, Matrix
from widemargin._kernel.imported import Imported
from widemargin._kernel.kernels import KERNELS, Kernel
from widemargin._kernel.model import KernelFit, KernelModel

# A bad byte is then refused by its line, and is harmless in a comment.
DECODING: dict[str, Any] = {"encoding": "utf-8-sig", "errors": "replace"}


def read_model(
    path: FilePath, zero_based: bool, as_matrix: Callable[[Csr], Matrix], context: Context
) -> tuple[_core.MachineKind, KernelFit]:
    """`as_matrix` gives the support vectors their form."""
    with naming_source(os.fspath(path)), open(path, **DECODING) as file:
        try:
            header, coefficients, parts, cut_short = _core.read_model(file, context)
        except ValueError as error:
            raise BadModelError(error) from None
        kind = _core.MachineKind[Fields(header).choice("svm_type", _core.MachineKind.__members__)]
        kernel, entries = _kernel(header), Csr(*parts)
        precomputed = kernel.name == "precomputed"
        vectors = entries.data if precomputed else as_matrix(_columns(entries, zero_based))
    if cut_short:
        doubt = "If the file was cut short, its last support vector is wrong"
        warnings.warn(f"{os.fspath(path)} has no last line ending. {doubt}.", stacklevel=3)
    notes = Imported(any_width=True, zero_based=zero_based)
    if kind == _core.MachineKind.one_class:
        notes = notes._replace(density_marks=header.get("prob_density_marks"))
    elif "probA" in header and "label" not in header:
        notes = notes._replace(noise_scale=header["probA"].item())
    return kind, _record(header, kernel, coefficients, vectors, notes)


def _kernel(header: dict[str, Any]) -> Kernel:
    names = {spec.libsvm_name: name for name, spec in KERNELS.items() if spec.libsvm_name}
    name = names[Fields(header).choice("kernel_type", names)]
    values = {key: Fields(header).raw(key).item() for key in KERNELS[name].parameters}
    return Kernel.of(name, *(values.get(key, 0) for key in ("gamma", "coef0", "degree")))


def _columns(entries: Csr, zero_based: bool) -> Csr:
    first, (rows, width) = 0 if zero_based else 1, entries.shape
    if (entries.indices < first).any():
        raise BadModelError("uses index 0. Pass zero_based=True, so that column j is index j")
    return entries._replace(indices=entries.indices - first, shape=(rows, max(width - first, 1)))


def _record(
    header: dict[str, Any], kernel: Kernel, coefficients: Floats, vectors: Matrix, notes: Imported
) -> KernelFit:
    """Under a precomputed kernel, `vectors` holds their serial numbers."""
    count, problems = vectors.shape[0], len(header["rho"])
    by_label = np.argsort(header.get("label", [0]))
    order, n_support = np.argsort(by_label), np.take(header.get("nr_sv", [count]), by_label)
    layout, classes, calibration = _core.FileOrder(order, n_support), None, None
    if "label" in header:
        notes = notes._replace(label_order=order)
        classes = Classes(header["label"][by_label].astype(np.int64), np.ones(len(order)))
    if classes and "probA" in header:
        slopes, offsets = header["probA"][layout.places], header["probB"][layout.places]
        calibration = Calibration(slopes, layout.signs * offsets, np.ones(len(order), bool))

    support, vectors, shape, norms = np.arange(count), vectors[layout.rows], vectors.shape, None
    if kernel.name == "precomputed":
        support, shape = vectors - 1, (int(vectors.max(initial=0)),) * 2
        vectors, norms = np.empty((0, 0)), np.full(problems, np.nan)
    model = KernelModel(
        kernel,
        pairs.one_vs_one(len(header.get("label", ()))),
        support.astype(np.int32),
        vectors,
        n_support.astype(np.int32),
        Csr(*layout.from_file(coefficients)),
        -layout.signs * header["rho"][layout.places],
        norms,
        notes,
    )
    return KernelFit(model, blank_reports(problems), shape, 1.0, classes, calibration)
