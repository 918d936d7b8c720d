"""LIBSVM's text models, to and from a kernel record.

The core checks a file, and puts its classes in our order and back; see csrc/text/model.h.
"""

import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin import _core
from widemargin._common import pairs
from widemargin._common.atomic import FilePath, replacing
from widemargin._common.calibration import Calibration
from widemargin._common.context import Context
from widemargin._common.fields import BadModelError, Fields, naming_source
from widemargin._common.report import blank_reports
from widemargin._common.sparse import Csr, is_sparse
from widemargin._common.task import Classes
from widemargin._common.types import Bools, Floats, Ints, Labels, Matrix
from widemargin._core import MachineKind
from widemargin._kernel.imported import Imported
from widemargin._kernel.kernels import KERNELS, Kernel
from widemargin._kernel.model import KernelFit, KernelModel

# A bad byte is then refused by its line, and is harmless in a comment.
DECODING: dict[str, Any] = {"encoding": "utf-8-sig", "errors": "replace"}
LARGEST_INT = 2**31 - 1  # labels and indices are C ints
KERNEL_NAMES = {spec.libsvm_name: name for name, spec in KERNELS.items() if spec.libsvm_name}


def read_model(
    path: FilePath, zero_based: bool, as_matrix: Callable[[Csr], Matrix], context: Context
) -> tuple[MachineKind, KernelFit]:
    """`as_matrix` gives the support vectors their form."""
    with naming_source(os.fspath(path)), open(path, **DECODING) as file:
        try:
            header, coefficients, entries, cut_short = _core.read_model(file, Csr, context)
        except ValueError as error:
            raise BadModelError(error) from None
        kind = MachineKind[Fields(header).choice("svm_type", MachineKind.__members__)]
        name = KERNEL_NAMES[Fields(header).choice("kernel_type", KERNEL_NAMES)]
        values = {key: Fields(header).raw(key).item() for key in KERNELS[name].parameters}
        kernel = Kernel.of(name, *(values.get(key, 0) for key in ("gamma", "coef0", "degree")))
        if name == "precomputed":  # a vector is a training row's serial number
            support, shape = entries.data - 1, (int(entries.data.max(initial=0)),) * 2
            vectors, norms = np.empty((0, 0)), np.full(coefficients.shape[0], np.nan)
        else:
            vectors, norms = as_matrix(_columns(entries, 0 if zero_based else 1)), None
            support, shape = np.arange(entries.shape[0]), vectors.shape
    if cut_short:
        risk = "If the file was cut short, its last support vector is wrong"
        warnings.warn(f"{os.fspath(path)} has no last line ending. {risk}.", stacklevel=3)

    notes = Imported(header.get("order"), any_width=True, zero_based=zero_based)
    count, classes, calibration = len(header.get("label", ())), None, None
    if count:
        classes = Classes(header["label"].astype(np.int64), np.ones(count))
        if "probA" in header:
            calibration = Calibration(header["probA"], header["probB"], np.ones(count, bool))
    elif kind == MachineKind.one_class:
        notes = notes._replace(density_marks=header.get("prob_density_marks"))
    elif "probA" in header:
        notes = notes._replace(noise_scale=header["probA"].item())
    n_support, intercept = np.array(header.get("nr_sv", [len(support)]), np.int32), -header["rho"]
    parts = support.astype(np.int32), vectors, n_support, coefficients, intercept, norms, notes
    model = KernelModel(kernel, pairs.one_vs_one(count), *parts)
    return kind, KernelFit(model, blank_reports(len(intercept)), shape, 1.0, classes, calibration)


def _columns(entries: Csr, first: int) -> Csr:
    if (entries.indices < first).any():
        raise BadModelError("uses index 0. Pass zero_based=True, so that column j is index j")
    shape = entries.shape[0], max(entries.shape[1] - first, 1)
    return entries._replace(indices=entries.indices - first, shape=shape)


def write_model(
    kind: MachineKind, fitted: KernelFit, path: FilePath, serials: Ints | None, **given: Any
) -> None:
    """`serials` numbers a precomputed kernel's rows. `given` overrides fields of `Imported`."""
    model, kernel = fitted.model.as_expansion(), fitted.model.kernel
    notes = (model.imported or Imported())._replace(label_order=model.label_order)
    notes = notes._replace(**{key: value for key, value in given.items() if value is not None})
    vectors, first_index = model.support_vectors, 0 if notes.zero_based else 1
    if model.problems.output[-1] > 0:
        raise cannot_hold("several outputs")
    if kernel.spec.libsvm_name is None:
        raise cannot_hold(f"a {kernel.name} kernel")
    if is_sparse(vectors) and (vectors.indices > LARGEST_INT - first_index).any():
        raise cannot_hold(f"feature indices above {LARGEST_INT}")
    if kernel.name == "precomputed":
        numbers = model.support + 1 if serials is None else serials[model.support]
        vectors, first_index = numbers[:, None], 0

    header = {name: getattr(kernel, name) for name in kernel.spec.parameters}
    header |= {"svm_type": kind.name, "kernel_type": kernel.spec.libsvm_name}
    header |= {"rho": -model.intercept, "order": notes.label_order}
    if fitted.classes is None:
        header |= {"probA": notes.noise_scale, "prob_density_marks": notes.density_marks}
    else:
        header |= {"label": _integer_labels(fitted.classes.labels), "nr_sv": model.n_support}
    if (calibration := fitted.calibration) is not None:
        if not calibration.present.all():
            raise cannot_hold("probabilities with a class that had no weight")
        header |= {"probA": calibration.slopes, "probB": calibration.offsets}
    with replacing(path) as file:
        _core.write_model(file, header, model.coefficients, vectors, first_index)


def _integer_labels(labels: Labels) -> Ints:
    for label in labels.tolist():
        numeric = labels.dtype.kind not in "Mm" and isinstance(label, int | float)
        if not (numeric and -LARGEST_INT - 1 <= label <= LARGEST_INT and label == int(label)):
            raise cannot_hold(f"the label {label!r}: its labels are 32-bit integers")
    return np.asarray(labels, np.int64)


def are_ints(values: Floats, low: int = -LARGEST_INT - 1, high: int = LARGEST_INT) -> Bools:
    return np.asarray(values == np.clip(np.floor(values), low, high))


def cannot_hold(what: str) -> ValueError:
    return ValueError(f"LIBSVM's model format cannot hold {what}. Use io.save or pickle.")
