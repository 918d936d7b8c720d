"""The probability methods of a classifier with ``probability=True``."""

from abc import ABCMeta, abstractmethod
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from widemargin._types import Data, Floats


def _offers_probabilities(estimator: "ProbabilityMixin") -> bool:
    if not estimator.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class ProbabilityMixin(metaclass=ABCMeta):
    probability: bool
    _calibration: Any = None  # with `slopes` and `offsets`, once there is one

    @abstractmethod
    def _check_fitted(self) -> None: ...

    @abstractmethod
    def _probabilities(self, X: Data) -> Floats:
        """By the calibration, for rows not yet checked."""

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Data) -> Floats:
        """Return class probabilities. Needs ``probability=True``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, as for ``predict``.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns in the order of ``classes_``.
        """
        self._check_fitted()
        if self._calibration is None:
            raise NotFittedError("predict_proba needs a model fitted with probability=True")
        return self._probabilities(X)

    @available_if(_offers_probabilities)
    def predict_log_proba(self, X: Data) -> Floats:
        """Return the logarithm of ``predict_proba``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, as for ``predict``.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns in the order of ``classes_``.
        """
        with np.errstate(divide="ignore"):  # a class without weight has probability 0
            logarithms: Floats = np.log(self.predict_proba(X))
        return logarithms

    @property
    def probA_(self) -> Floats:
        """The slope of each sigmoid; empty without ``probability=True``."""
        self._check_fitted()
        return np.empty(0) if self._calibration is None else self._calibration.slopes

    @property
    def probB_(self) -> Floats:
        """The offset of each sigmoid; empty without ``probability=True``."""
        self._check_fitted()
        return np.empty(0) if self._calibration is None else self._calibration.offsets
