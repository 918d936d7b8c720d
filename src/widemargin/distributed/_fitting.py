"""The entry point for training."""

from numbers import Real
from typing import Any, TypeVar

import numpy as np
from dask.utils import parse_bytes
from sklearn.base import clone
from sklearn.utils.validation import validate_data
from tqdm.auto import tqdm

from widemargin._base import BaseMachine
from widemargin._classifiers import SVC
from widemargin._config import Run
from widemargin._linear_classifier import LinearSVC
from widemargin._linear_regressor import LinearSVR
from widemargin._regressors import SVR
from widemargin._report import warn_of
from widemargin._types import Data
from widemargin._validation import class_weights
from widemargin.distributed._kernel import fit_kernel
from widemargin.distributed._linear import fit_linear
from widemargin.distributed._partitions import Partitions, blank_row
from widemargin.distributed._rounds import Session
from widemargin.distributed._rows import Size
from widemargin.distributed._survey import survey

Estimator = TypeVar("Estimator", bound=BaseMachine)

MACHINES = (SVC, SVR, LinearSVC, LinearSVR)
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
        Class labels, or regression targets, matched with the rows by position.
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
    run = Run.start(estimator.n_jobs, estimator.max_time)
    budget = _check_budget(support_budget)
    partitions = Partitions(X, y, sample_weight)
    draft = object.__new__(type(estimator))
    draft.__dict__.update(estimator.__dict__)
    template = clone(estimator)
    for each in draft, template:
        validate_data(each, blank_row(X), skip_check_array=True)

    name = type(estimator).__name__
    with tqdm(desc=name, unit=" rounds", mininterval=0, disable=not estimator.verbose) as bar:

        def show(text: str) -> None:
            bar.set_postfix_str(text, refresh=False)
            bar.update()

        messages = _fit(draft, template, partitions, Session(run, budget, show))
    _warn(messages)  # first, as a warning may be set to raise
    estimator.__dict__ = draft.__dict__
    return estimator


def _fit(draft: Any, template: Any, partitions: Partitions, session: Session) -> list[str]:
    data = survey(partitions, template, session.batch(Size(0, 0)))
    if (classes := data.reader.classes) is not None:
        each = np.arange(len(classes))
        draft.classes_ = classes
        draft.class_weight_ = class_weights(draft.class_weight, classes, each, data.class_totals)
        draft._calibration = None
    fit_machine = fit_kernel if isinstance(draft, SVC | SVR) else fit_linear
    return fit_machine(draft, data, session)


def _warn(messages: list[str]) -> None:
    """One call deeper, as `warn_of` points at the caller of its caller's caller."""
    warn_of(messages)


def _check_supported(estimator: Any) -> None:
    kind = type(estimator)
    if not isinstance(estimator, MACHINES):
        raise TypeError(
            f"widemargin.distributed.fit does not support {kind.__name__} (from "
            f"{kind.__module__.partition('.')[0]}). It trains widemargin's "
            f"{', '.join(machine.__name__ for machine in MACHINES)}."
        )
    estimator._validate_params()
    for (name, value), reason in REFUSED.items():
        if getattr(estimator, name, None) == value:
            raise ValueError(
                f"{name}={value!r} is not supported by widemargin.distributed.fit: {reason}."
            )
    if callable(getattr(estimator, "kernel", None)):
        raise ValueError(
            "A callable kernel is not supported by widemargin.distributed.fit: name a built-in one."
        )


def _check_budget(budget: int | str) -> int:
    size = parse_bytes(budget) if isinstance(budget, str) else budget
    if not (isinstance(size, Real) and 1 <= size < np.inf):
        raise ValueError(
            f"support_budget must be a positive number of bytes, or text such as '2 GB': got "
            f"{budget!r}."
        )
    return int(size)
