"""Writes LIBSVM's text models."""

from typing import Any

import numpy as np

from widemargin import _core
from widemargin._common.atomic import FilePath, replacing
from widemargin._common.rows import row_batches
from widemargin._common.sparse import is_sparse
from widemargin._common.types import Bools, Floats, Ints
from widemargin._kernel.imported import Imported
from widemargin._kernel.model import KernelFit

# Labels and indices are C ints.
LARGEST_INT = 2**31 - 1


def are_ints(values: Floats, low: int = -LARGEST_INT - 1, high: int = LARGEST_INT) -> Bools:
    return np.asarray(values == np.clip(np.floor(values), low, high))


def write_model(
    kind: _core.MachineKind,
    fitted: KernelFit,
    path: FilePath,
    notes: Imported,
    serials: Ints | None = None,
) -> None:
    """`notes` is what only LIBSVM's files hold. `serials` numbers a precomputed kernel's rows."""
    fitted = fitted._replace(model=fitted.model.as_expansion())
    model, kernel = fitted.model, fitted.model.kernel
    if model.problems.output[-1] > 0:
        raise cannot_hold("several outputs")
    if kernel.spec.libsvm_name is None:
        raise cannot_hold(f"a {kernel.name} kernel")
    vectors, first_index = model.support_vectors, 0 if notes.zero_based else 1
    if is_sparse(vectors) and (vectors.indices > LARGEST_INT - first_index).any():
        raise cannot_hold(f"feature indices above {LARGEST_INT}")
    if kernel.name == "precomputed":
        numbers = model.support + 1 if serials is None else serials[model.support]
        vectors, first_index = numbers[:, None], 0

    order = model.label_order if notes.label_order is None else notes.label_order
    layout = _core.FileOrder(order if model.classes else [0], model.n_support)
    header = _header(fitted, notes._replace(label_order=order), layout)
    coefficients, listed = layout.to_file(model.coefficients), np.argsort(layout.rows)
    with replacing(path) as file:
        file.write(f"svm_type {kind.name}\nkernel_type {kernel.spec.libsvm_name}\n".encode())
        for key, values in header.items():
            if values is not None:
                file.write(f"{key} ".encode() + _core.write_table(np.reshape(values, (1, -1))))
        file.write(b"SV\n")
        for rows in row_batches(len(listed), model.classes + vectors.size // max(len(listed), 1)):
            file.write(_core.write_rows(coefficients[rows], vectors[listed[rows]], first_index))


def cannot_hold(what: str) -> ValueError:
    return ValueError(f"LIBSVM's model format cannot hold {what}. Use io.save or pickle.")


def _header(fitted: KernelFit, notes: Imported, layout: _core.FileOrder) -> dict[str, Any]:
    model, order, listed = fitted.model, notes.label_order, np.argsort(layout.places)
    lines = {name: getattr(model.kernel, name) for name in model.kernel.spec.parameters}
    lines |= {"nr_class": max(model.classes, 2), "total_sv": len(model.support)}
    lines["rho"] = -(layout.signs * model.intercept)[listed]
    if fitted.classes is None:
        return lines | {"probA": notes.noise_scale, "prob_density_marks": notes.density_marks}
    lines["label"] = _integer_labels(fitted.classes.labels)[order]
    if (calibration := fitted.calibration) is not None:
        if not calibration.present.all():
            raise cannot_hold("probabilities with a class that had no weight")
        lines["probA"] = calibration.slopes[listed]
        lines["probB"] = (layout.signs * calibration.offsets)[listed]
    return lines | {"nr_sv": model.n_support[order]}


def _integer_labels(classes: Any) -> Ints:
    for label in classes.tolist():
        numeric = classes.dtype.kind not in "Mm" and isinstance(label, int | float)
        if not (numeric and -LARGEST_INT - 1 <= label <= LARGEST_INT and label == int(label)):
            raise cannot_hold(f"the label {label!r}: its labels are 32-bit integers")
    return np.asarray(classes, np.int64)
