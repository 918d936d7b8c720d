"""What every machine shares, kernel or linear."""

from abc import ABCMeta, abstractmethod
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from widemargin._config import Run
from widemargin._report import Report, warn_of
from widemargin._types import Data, Floats

POSITIVE = Interval(Real, 0, None, closed="neither")
POSITIVE_OR_INFINITE = Interval(Real, 0, float("inf"), closed="right")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
SHARE = Interval(Real, 0, 1, closed="right")
N_JOBS = [
    None,
    Interval(Integral, 1, None, closed="left"),
    Interval(Integral, None, -1, closed="right"),
]
LARGEST_COUNT = 2**62  # the core counts in 64 bits


def refuse_overflow(*parts: Floats) -> None:
    if not all(np.isfinite(part).all() for part in parts):
        raise ValueError(
            "The model overflows float64 at this scale. Scale the features and targets, or "
            "lower C or the weights."
        )


class BaseMachine(BaseEstimator, metaclass=ABCMeta):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "tol": [POSITIVE],
        "verbose": ["verbose"],
        "n_jobs": N_JOBS,
        "max_time": [None, POSITIVE_OR_INFINITE],
        "warm_start": ["boolean"],
    }

    tol: float
    verbose: bool | int
    n_jobs: int | None
    max_time: float | None
    warm_start: bool
    report_: Report

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep the arguments of ``__init__``, given as ``locals()``."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def fit(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows. For a precomputed kernel, the square matrix of kernel values; for a
            callable one, any sequence that it accepts.
        y : array-like of shape (n_samples,)
            Class labels, or regression targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts. A row of weight zero is left out.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return self._fit_atomically(X, y, sample_weight)

    def _fit_atomically(self, X: Data, y: Any, sample_weight: ArrayLike | None) -> Self:
        self._validate_params()
        run = Run.start(self.n_jobs, self.max_time)
        draft = BaseMachine.__copy__(self)
        for name in ("n_features_in_", "feature_names_in_"):
            draft.__dict__.pop(name, None)
        warn_of(draft._fit(X, y, sample_weight, run))  # first, as a warning may be set to raise
        self.__dict__ = draft.__dict__
        return self

    @abstractmethod
    def _fit(self, X: Data, y: Any, sample_weight: ArrayLike | None, run: Run) -> list[str]:
        """Set the fitted attributes, never changing an old one in place; return the warnings."""

    def _check_fitted(self) -> None:
        if "report_" not in self.__dict__:
            check_is_fitted(self)

    def __sklearn_is_fitted__(self) -> bool:
        return "report_" in self.__dict__

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    # Pickles hold the versioned state of widemargin.io, which in turn imports every machine.

    def __reduce__(self) -> tuple[Any, ...]:
        from widemargin.io import _pickles

        return *_pickles.constructor(self), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        from widemargin.io import _pickles

        return _pickles.pack(self, super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        from widemargin.io import _pickles

        _pickles.unpack(self, state)
