"""LIBSVM's model files, to and from estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widemargin._common.atomic import FilePath
from widemargin._common.context import Context
from widemargin._common.sparse import Csr
from widemargin._common.types import Ints
from widemargin._core import MachineKind
from widemargin._estimators.base import BaseMachine, adopt, machine_name, record_of
from widemargin._estimators.machines import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin._kernel.model import KernelFit
from widemargin._libsvm.models import LARGEST_INT, are_ints, cannot_hold, read_model, write_model

MACHINES = {
    MachineKind.c_svc: SVC,
    MachineKind.nu_svc: NuSVC,
    MachineKind.one_class: OneClassSVM,
    MachineKind.epsilon_svr: SVR,
    MachineKind.nu_svr: NuSVR,
}


def load_libsvm(path: FilePath, *, zero_based: bool = False) -> Any:
    """Read a text model of LIBSVM, of any of its five types.

    The result predicts as ``svm-predict`` does: by vote, with ties going to the label that the file
    lists first. It takes any number of columns, and missing ones are zero.

    Parameters
    ----------
    path : str or path-like
        The model file.
    zero_based : bool, default=False
        Whether column j of X is index j, as ``dump_svmlight_file`` has it by default, or j + 1.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR or OneClassSVM
        Fitted, with ``classes_`` sorted. What the file does not record, such as ``C``, has its
        default.

    Raises
    ------
    ValueError
        If the file is truncated, corrupted or inconsistent, or if it uses index 0 without
        ``zero_based``. It says which.
    """
    kind, fitted = read_model(path, bool(zero_based), Csr.to_scipy, Context.start(None))
    kernel = fitted.model.kernel
    parameters = {name: getattr(kernel, name) for name in kernel.spec.parameters}
    if fitted.calibration is not None:
        parameters["probability"] = True
    return adopt(MACHINES[kind](kernel=kernel.name, **parameters), fitted)


def save_libsvm(
    model: BaseMachine,
    path: FilePath,
    *,
    label_order: ArrayLike | None = None,
    noise_scale: float | None = None,
    row_numbers: ArrayLike | None = None,
    zero_based: bool | None = None,
) -> None:
    """Write a fitted kernel machine as a text model for ``svm-predict``, with 17 digits.

    If saving fails or is killed, an old file at ``path`` stays whole.

    Parameters
    ----------
    model : SVC, NuSVC, SVR, NuSVR or OneClassSVM
        Fitted.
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
    zero_based : bool, default=None
        Whether column j of X becomes index j, or j + 1. By default j + 1, unless the model was
        loaded with ``zero_based=True``.

    Raises
    ------
    ValueError
        Naming what the format cannot hold: a linear machine; the laplacian, chi2 or a callable
        kernel; several outputs; labels that are not 32-bit integers; ``break_ties=True``; or
        probabilities with a class that had no weight.
    """
    name = machine_name(model)
    kind = next((kind for kind, machine in MACHINES.items() if isinstance(model, machine)), None)
    if kind is None:
        raise cannot_hold(f"a {name}, which has no support vectors")
    fitted: KernelFit = record_of(model)
    if noise_scale is not None and not name.endswith("SVR"):
        raise ValueError(f"noise_scale is for regressors, not for {name}.")
    if noise_scale is not None and not 0 <= noise_scale < np.inf:
        raise ValueError(f"noise_scale must be finite and not negative, but it is {noise_scale}.")
    if getattr(model, "break_ties", False) and fitted.model.classes > 2:
        raise cannot_hold("break_ties=True, as it always gives a tie to the earlier label")
    order = None if label_order is None else _class_indices(fitted, label_order)
    serials = None if row_numbers is None else _serial_numbers(fitted, row_numbers)
    notes = {"label_order": order, "noise_scale": noise_scale, "zero_based": zero_based}
    write_model(kind, fitted, path, serials, **notes)


def _class_indices(fitted: KernelFit, label_order: ArrayLike) -> Ints:
    if fitted.classes is None:
        raise ValueError("label_order is for classifiers.")
    labels, wanted = fitted.classes.labels.tolist(), np.ravel(label_order).tolist()
    if len(wanted) != len(labels) or set(wanted) != set(labels):
        raise ValueError(f"label_order must list each of {labels} once, but it is {wanted}.")
    return np.array([labels.index(label) for label in wanted])


def _serial_numbers(fitted: KernelFit, row_numbers: ArrayLike) -> Ints:
    if fitted.model.kernel.name != "precomputed":
        raise ValueError("row_numbers is for a precomputed kernel.")
    numbers, rows = np.asarray(row_numbers), fitted.training_shape[0]
    if not (numbers.shape == (rows,) and numbers.dtype.kind in "iu" and are_ints(numbers, 1).all()):
        raise ValueError(f"row_numbers must be {rows} integers from 1 to {LARGEST_INT}.")
    return numbers
