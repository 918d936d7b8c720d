"""Writes LIBSVM's text models."""

from typing import Any

import numpy as np

from widemargin import _core
from widemargin._common.atomic import FilePath, replacing
from widemargin._common.rows import row_batches
from widemargin._common.sparse import is_sparse
from widemargin._common.types import Ints
from widemargin._kernel.imported import Imported
from widemargin._kernel.model import KernelFit
from widemargin._libsvm.layout import LARGEST_INT, OneVsOne


def write_model(
    kind: _core.MachineKind,
    fitted: KernelFit,
    path: FilePath,
    notes: Imported,
    serials: Ints | None = None,
) -> None:
    """`notes` is what only LIBSVM's files hold. `serials` numbers a precomputed kernel's rows."""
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

    layout, header = _layout_and_header(fitted, notes)
    with replacing(path) as file:
        file.write(f"svm_type {kind.name}\nkernel_type {kernel.spec.libsvm_name}\n".encode())
        for key, values in header.items():
            if values is not None:
                file.write(f"{key} ".encode() + _core.write_table(np.reshape(values, (1, -1))))
        file.write(b"SV\n")
        count = len(layout.vectors)
        for rows in row_batches(count, len(layout.dual_coef) + vectors.size // max(count, 1)):
            entries = vectors[layout.vectors[rows]]
            file.write(_core.write_rows(layout.dual_coef.T[rows], entries, first_index))


def cannot_hold(what: str) -> ValueError:
    return ValueError(f"LIBSVM's model format cannot hold {what}. Use io.save or pickle.")


def _layout_and_header(fitted: KernelFit, notes: Imported) -> tuple[OneVsOne, dict[str, Any]]:
    model, calibration, count = fitted.model, fitted.calibration, len(fitted.model.support)
    if calibration is not None and not calibration.present.all():
        raise cannot_hold("probabilities with a class that had no weight")
    sigmoids = calibration and (calibration.slopes, calibration.offsets)
    layout = OneVsOne(np.arange(count), model.n_support, model.dual_coef, model.intercept, sigmoids)
    lines: dict[str, Any] = {"probA": notes.noise_scale, "prob_density_marks": notes.density_marks}
    if fitted.classes is not None:
        order = model.label_order if notes.label_order is None else notes.label_order
        layout = layout.with_other_signs().reordered(order)
        slopes, offsets = layout.sigmoids or (None, None)
        labels = _integer_labels(fitted.classes.labels)[order]
        lines = {"label": labels, "probA": slopes, "probB": offsets, "nr_sv": layout.n_support}
    parameters = {name: getattr(model.kernel, name) for name in model.kernel.spec.parameters}
    counts = {"nr_class": max(model.classes, 2), "total_sv": count, "rho": -layout.intercept}
    return layout, parameters | counts | lines


def _integer_labels(classes: Any) -> Ints:
    for label in classes.tolist():
        numeric = classes.dtype.kind not in "Mm" and isinstance(label, int | float)
        if not (numeric and -LARGEST_INT - 1 <= label <= LARGEST_INT and label == int(label)):
            raise cannot_hold(f"the label {label!r}: its labels are 32-bit integers")
    return np.asarray(classes, np.int64)
