"""Writes LIBSVM's text models."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from widemargin._base import BaseMachine
from widemargin._classifiers import KernelClassifier
from widemargin._kernel_machine import KernelMachine
from widemargin._model import Imported, KernelModel
from widemargin._regressors import KernelRegressor
from widemargin._types import Ints
from widemargin.io._atomic import FilePath, replacing
from widemargin.io._kernel_state import LIBSVM_KERNELS
from widemargin.io._libsvm_layout import KERNEL_PARAMETERS, LARGEST_INT, OneVsOne
from widemargin.io._state import machine_name


def save_libsvm(
    model: BaseMachine,
    path: FilePath,
    *,
    label_order: ArrayLike | None = None,
    noise_scale: float | None = None,
    row_numbers: ArrayLike | None = None,
) -> None:
    """Write a fitted kernel machine as a text model for ``svm-predict``, with 17 digits.

    If saving fails or is killed, an old file at ``path`` stays whole.

    Parameters
    ----------
    model : SVC, NuSVC, SVR, NuSVR or OneClassSVM
        Fitted. Column j of its X becomes index j + 1.
    path : str or path-like
        Where to write.
    label_order : array-like of shape (n_classes,), default=None
        A classifier's labels in the file's order, in which the earlier wins a tied vote. By
        default ``model.label_order_``.
    noise_scale : float, default=None
        For a regressor, the scale of its errors' Laplace distribution, which ``svm-predict -b 1``
        prints. By default ``model.noise_scale_``.
    row_numbers : array-like of shape (n_samples,), default=None
        For a precomputed kernel, each training row's serial number. By default 1, 2, 3 and so on.

    Raises
    ------
    ValueError
        Naming what the format cannot hold: a linear machine; the laplacian, chi2 or a callable
        kernel; labels that are not 32-bit integers; ``break_ties=True``; or probabilities with a
        class that had no weight.
    """
    name = machine_name(model)
    if not isinstance(model, KernelMachine):
        raise _cannot_hold(f"a {name}, which has no support vectors")
    model._check_fitted()
    if label_order is not None and not isinstance(model, KernelClassifier):
        raise ValueError(f"label_order is for classifiers, not for {name}.")
    if noise_scale is not None and not isinstance(model, KernelRegressor):
        raise ValueError(f"noise_scale is for regressors, not for {name}.")
    if row_numbers is not None and model._model.kernel.name != "precomputed":
        raise ValueError("row_numbers is for a precomputed kernel.")

    header = {"svm_type": [model._machine().name], **_kernel_lines(model._model)}
    if isinstance(model, KernelClassifier):
        layout, lines = _classifier_lines(model, label_order)
    else:
        layout, lines = _single_lines(model._model, noise_scale)
    counts = {"nr_class": [max(len(layout.n_support), 2)], "total_sv": [len(layout.vectors)]}
    header |= counts | {"rho": -layout.intercept} | lines | {"SV": []}
    with replacing(path) as file:
        for key, values in header.items():
            file.write(f"{' '.join([key, *_words(values)])}\n".encode())
        rows = _vector_words(model, layout.vectors, row_numbers)
        for coefficients, row in zip(layout.dual_coef.T, rows, strict=True):
            file.write(f"{' '.join([*_words(coefficients), *row])} \n".encode())


def _cannot_hold(what: str) -> ValueError:
    return ValueError(f"LIBSVM's model format cannot hold {what}. Use io.save or pickle.")


def _words(values: Any) -> list[str]:
    items = np.asarray(values).tolist()
    return [f"{item + 0.0:.17g}" if isinstance(item, float) else str(item) for item in items]


def _kernel_lines(model: KernelModel) -> dict[str, Any]:
    kernel = model.kernel
    names = {ours: theirs for theirs, ours in LIBSVM_KERNELS.items()}
    if kernel.name not in names:
        raise _cannot_hold(f"a {kernel.name} kernel")
    if sp.issparse(vectors := model.support_vectors) and (vectors.indices >= LARGEST_INT).any():
        raise _cannot_hold(f"feature indices above {LARGEST_INT}")
    parameters = KERNEL_PARAMETERS.get(kernel.name, ())
    return {"kernel_type": [names[kernel.name]], **{p: [getattr(kernel, p)] for p in parameters}}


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
    machine: KernelClassifier, label_order: ArrayLike | None
) -> tuple[OneVsOne, dict[str, Any]]:
    labels, calibration = _integer_labels(machine.classes_), machine._calibration
    if machine.break_ties and len(labels) > 2:
        raise _cannot_hold("break_ties=True, as it always gives a tie to the earlier label")
    if calibration is not None and not calibration.present.all():
        raise _cannot_hold("probabilities with a class that had no weight")
    order = machine._model.label_order
    if label_order is not None:
        wanted = np.ravel(label_order).tolist()
        if len(wanted) != len(labels) or set(wanted) != set(labels):
            raise ValueError(f"label_order must list each of {labels} once, but it is {wanted}.")
        order = np.array([labels.index(label) for label in wanted])
    sigmoids = calibration and (calibration.slopes, calibration.offsets)
    layout = _layout(machine._model, sigmoids).with_other_signs().reordered(order)
    lines: dict[str, Any] = {"label": np.take(labels, order)}
    if layout.sigmoids is not None:
        lines["probA"], lines["probB"] = layout.sigmoids
    return layout, lines | {"nr_sv": layout.n_support}


def _integer_labels(classes: Any) -> list[int]:
    for label in classes.tolist():
        numeric = classes.dtype.kind not in "Mm" and isinstance(label, int | float)
        if not (numeric and -LARGEST_INT - 1 <= label <= LARGEST_INT and label == int(label)):
            raise _cannot_hold(f"the label {label!r}: its labels are 32-bit integers")
    return [int(label) for label in classes.tolist()]


def _vector_words(
    machine: KernelMachine, order: Ints, row_numbers: ArrayLike | None
) -> Iterator[Iterable[str]]:
    model = machine._model
    if model.kernel.name == "precomputed":
        numbers = model.support.astype(np.int64) + 1
        if row_numbers is not None:
            numbers = _check_row_numbers(row_numbers, machine.shape_fit_[0])[model.support]
        yield from ([f"0:{number}"] for number in numbers[order])
        return
    vectors = sp.csr_array(model.support_vectors)
    for row in order:
        entries = slice(*vectors.indptr[row : row + 2])
        pairs = zip(vectors.indices[entries].tolist(), vectors.data[entries].tolist(), strict=True)
        yield [f"{index + 1}:{value:.17g}" for index, value in pairs if value]


def _check_row_numbers(row_numbers: ArrayLike, rows: int) -> Ints:
    numbers = np.asarray(row_numbers)
    whole = numbers.shape == (rows,) and numbers.dtype.kind in "iu"
    if not (whole and numbers.min() >= 1 and numbers.max() <= LARGEST_INT):
        raise ValueError(f"row_numbers must be {rows} integers from 1 to {LARGEST_INT}.")
    return numbers
