"""The entry point for training."""

from numbers import Real
from typing import Any, TypeVar

import numpy as np
from dask.utils import parse_bytes
from sklearn.base import clone

from widemargin._common.context import Context
from widemargin._common.progress import progress_bar
from widemargin._common.types import Data
from widemargin._estimators.base import BaseMachine, fit_with
from widemargin._estimators.machines import SVC, SVR, LinearSVC, LinearSVR
from widemargin.distributed._first_pass import first_pass
from widemargin.distributed._kernel import DaskKernelTrainer
from widemargin.distributed._linear import DaskLinearTrainer
from widemargin.distributed._partitions import Partitions, check_device, has_index
from widemargin.distributed._rounds import Driver
from widemargin.distributed._rows import Size

Estimator = TypeVar("Estimator", bound=BaseMachine)

MACHINES = (SVC, SVR, LinearSVC, LinearSVR)
NOT_SUPPORTED = "is not supported by widemargin.distributed.fit"
# Parameter values that cannot be honoured, and why.
REFUSED = {
    ("probability", True): "calibration would fit five more models. Calibrate the fitted model "
    "on held-out rows, with CalibratedClassifierCV(FrozenEstimator(model))",
    ("kernel", "precomputed"): "workers need the features to score their rows",
    ("penalty", "l1"): "only penalty='l2' is",
    ("multi_class", "crammer_singer"): "only multi_class='ovr' is",
}


def fit(
    estimator: Estimator,
    X: Data,
    y: Any,
    sample_weight: Any = None,
    *,
    support_budget: int | str = "256 MiB",
) -> Estimator:
    """Fit an estimator to its optimum over all rows of a Dask collection.

    It runs on the current Dask client or, without one, out of core on the local scheduler. If it
    fails or is interrupted, the estimator stays as it was.

    Parameters
    ----------
    estimator : SVC, SVR, LinearSVC or LinearSVR
        With a built-in kernel, or with the L2 penalty and one-vs-rest; without ``probability``.
    X : Dask array or DataFrame of shape (n_samples, n_features)
        Training rows, in dense or sparse chunks. They are computed again in each pass, unless
        they are persisted, and must come out the same each time.
    y : Dask array, Dask Series or array-like of shape (n_samples,)
        Class labels, or regression targets, matched with the rows by position. Any two of X, y
        and the weights that have an index must have the same one.
    sample_weight : Dask array, Dask Series or array-like of shape (n_samples,), default=None
        How many times each row counts. A row of weight zero is left out.
    support_budget : int or str, default="256 MiB"
        The most bytes that the support vectors may take. With its batches and the solver's
        copies, this process needs up to ten times their size.

    Returns
    -------
    estimator : object
        The same estimator, fitted. Its ``report_`` and ``support_`` refer to all rows.

    Raises
    ------
    MemoryError
        If the model needs more support vectors than ``support_budget`` holds.

    Examples
    --------
    >>> import dask.array as da
    >>> from widemargin import SVC, distributed
    >>> X = da.arange(100.0, chunks=25)[:, None]
    >>> distributed.fit(SVC(kernel="linear", C=10), X, X[:, 0] >= 60).support_
    array([59, 60], dtype=int32)
    """
    _check_supported(estimator)
    check_device(estimator)
    budget = _check_budget(support_budget)
    partitions = Partitions(X, y, sample_weight)
    title = type(estimator).__name__
    with progress_bar(estimator.verbose, title, unit=" rounds", mininterval=0) as bar:

        def show(text: str) -> None:
            if bar is not None:
                bar.set_postfix_str(text, refresh=False)
                bar.update()

        def make_trainer(draft: Any, settings: Any, context: Context) -> Any:
            template, driver = clone(estimator), Driver(context, budget, show)
            for each in draft, template:
                each.n_features_in_ = X.shape[1]
                if has_index(X) and all(isinstance(name, str) for name in X.columns):
                    each.feature_names_in_ = np.array(X.columns, object)
            data = first_pass(partitions, template, driver.batch(Size(0, 0)))
            kind = DaskKernelTrainer if isinstance(draft, SVC | SVR) else DaskLinearTrainer
            return kind(settings, data, driver)

        return fit_with(estimator, make_trainer, verbose=False)


def _check_supported(estimator: Any) -> None:
    kind = type(estimator)
    if not isinstance(estimator, MACHINES):
        raise TypeError(
            f"widemargin.distributed.fit does not support {kind.__name__} (from "
            f"{kind.__module__.partition('.')[0]}). It trains widemargin's "
            f"{', '.join(machine.__name__ for machine in MACHINES)}."
        )
    for (name, value), reason in REFUSED.items():
        if getattr(estimator, name, None) == value:
            raise ValueError(f"{name}={value!r} {NOT_SUPPORTED}: {reason}.")
    if callable(getattr(estimator, "kernel", None)):
        raise ValueError(f"A callable kernel {NOT_SUPPORTED}: name a built-in one.")


def _check_budget(budget: int | str) -> int:
    size = parse_bytes(budget) if isinstance(budget, str) else budget
    if not (isinstance(size, Real) and 1 <= size < np.inf):
        raise ValueError(
            f"support_budget must be a positive number of bytes, or text such as '2 GB': got "
            f"{budget!r}."
        )
    return int(size)
