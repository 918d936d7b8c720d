"""Writes LIBSVM's text models."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from widemargin._common.atomic import FilePath, replacing
from widemargin._common.sparse import is_sparse
from widemargin._common.types import Ints
from widemargin._core import MachineKind
from widemargin._kernel.imported import Imported
from widemargin._kernel.model import KernelFit, KernelModel
from widemargin._libsvm.layout import LARGEST_INT, OneVsOne


def write_model(
    kind: MachineKind,
    fitted: KernelFit,
    path: FilePath,
    *,
    label_order: ArrayLike | None = None,
    noise_scale: float | None = None,
    row_numbers: ArrayLike | None = None,
) -> None:
    """The options are those of ``io.save_libsvm``."""
    if fitted.model.problems.output[-1] > 0:
        raise cannot_hold("several outputs")
    header = {"svm_type": [kind.name], **_kernel_lines(fitted.model)}
    if fitted.classes is not None:
        layout, lines = _classifier_lines(
            fitted, _integer_labels(fitted.classes.labels), label_order
        )
    else:
        layout, lines = _single_lines(fitted.model, noise_scale)
    counts = {"nr_class": [max(len(layout.n_support), 2)], "total_sv": [len(layout.vectors)]}
    header |= counts | {"rho": -layout.intercept} | lines | {"SV": []}
    with replacing(path) as file:
        for key, values in header.items():
            file.write(f"{' '.join([key, *_words(values)])}\n".encode())
        rows = _vector_words(fitted, layout.vectors, row_numbers)
        for coefficients, row in zip(layout.dual_coef.T, rows, strict=True):
            file.write(f"{' '.join([*_words(coefficients), *row])} \n".encode())


def cannot_hold(what: str) -> ValueError:
    return ValueError(f"LIBSVM's model format cannot hold {what}. Use io.save or pickle.")


def _words(values: Any) -> list[str]:
    items = np.asarray(values).tolist()
    return [f"{item + 0.0:.17g}" if isinstance(item, float) else str(item) for item in items]


def _kernel_lines(model: KernelModel) -> dict[str, Any]:
    kernel = model.kernel
    if kernel.spec.libsvm_name is None:
        raise cannot_hold(f"a {kernel.name} kernel")
    if is_sparse(vectors := model.support_vectors) and (vectors.indices >= LARGEST_INT).any():
        raise cannot_hold(f"feature indices above {LARGEST_INT}")
    parameters = {name: [getattr(kernel, name)] for name in kernel.spec.parameters}
    return {"kernel_type": [kernel.spec.libsvm_name], **parameters}


def _layout(model: KernelModel, sigmoids: Any = None) -> OneVsOne:
    vectors = np.arange(len(model.support))
    return OneVsOne(vectors, model.n_support, model.dual_coef, model.intercept, sigmoids)


def _single_lines(model: KernelModel, noise_scale: float | None) -> tuple[OneVsOne, dict[str, Any]]:
    imported = model.imported or Imported()
    lines: dict[str, Any] = {}
    if (scale := imported.noise_scale if noise_scale is None else noise_scale) is not None:
        if not 0 <= scale < np.inf:
            raise ValueError(f"noise_scale must be finite and not negative, but it is {scale}.")
        lines["probA"] = [float(scale)]
    if imported.density_marks is not None:
        lines["prob_density_marks"] = imported.density_marks
    return _layout(model), lines


def _classifier_lines(
    fitted: KernelFit, labels: list[int], label_order: ArrayLike | None
) -> tuple[OneVsOne, dict[str, Any]]:
    calibration = fitted.calibration
    if calibration is not None and not calibration.present.all():
        raise cannot_hold("probabilities with a class that had no weight")
    order = fitted.model.label_order
    if label_order is not None:
        wanted = np.ravel(label_order).tolist()
        if len(wanted) != len(labels) or set(wanted) != set(labels):
            raise ValueError(f"label_order must list each of {labels} once, but it is {wanted}.")
        order = np.array([labels.index(label) for label in wanted])
    sigmoids = calibration and (calibration.slopes, calibration.offsets)
    layout = _layout(fitted.model, sigmoids).with_other_signs().reordered(order)
    lines: dict[str, Any] = {"label": np.take(labels, order)}
    if layout.sigmoids is not None:
        lines["probA"], lines["probB"] = layout.sigmoids
    return layout, lines | {"nr_sv": layout.n_support}


def _integer_labels(classes: Any) -> list[int]:
    for label in classes.tolist():
        numeric = classes.dtype.kind not in "Mm" and isinstance(label, int | float)
        if not (numeric and -LARGEST_INT - 1 <= label <= LARGEST_INT and label == int(label)):
            raise cannot_hold(f"the label {label!r}: its labels are 32-bit integers")
    return [int(label) for label in classes.tolist()]


def _vector_words(
    fitted: KernelFit, order: Ints, row_numbers: ArrayLike | None
) -> Iterator[Iterable[str]]:
    model = fitted.model
    if model.kernel.name == "precomputed":
        numbers = model.support.astype(np.int64) + 1
        if row_numbers is not None:
            numbers = _check_row_numbers(row_numbers, fitted.training_shape[0])[model.support]
        yield from ([f"0:{number}"] for number in numbers[order])
        return
    vectors = scipy.sparse.csr_array(model.support_vectors)
    for row in order:
        entries = slice(*vectors.indptr[row : row + 2])
        stored = zip(vectors.indices[entries].tolist(), vectors.data[entries].tolist(), strict=True)
        yield [f"{index + 1}:{value:.17g}" for index, value in stored if value]


def _check_row_numbers(row_numbers: ArrayLike, rows: int) -> Ints:
    numbers = np.asarray(row_numbers)
    whole = numbers.shape == (rows,) and numbers.dtype.kind in "iu"
    if not (whole and numbers.min() >= 1 and numbers.max() <= LARGEST_INT):
        raise ValueError(f"row_numbers must be {rows} integers from 1 to {LARGEST_INT}.")
    return numbers
