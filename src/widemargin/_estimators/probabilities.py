"""The probability methods of a classifier with ``probability=True``."""

from abc import abstractmethod

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from widemargin._common.types import Data, Floats
from widemargin._estimators import docs
from widemargin._estimators.base import BaseMachine, record_of, wants_probabilities


def _offers_probabilities(estimator: BaseMachine) -> bool:
    if not wants_probabilities(estimator):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


def predicts_most_probable(estimator: BaseMachine) -> bool:
    """As a model that was stored in format 1 did."""
    calibration = record_of(estimator).calibration
    return calibration is not None and calibration.decides and wants_probabilities(estimator)


class ProbabilityMixin(BaseMachine):
    probability: bool

    @abstractmethod
    def _probabilities(self, X: Data) -> Floats:
        """By the calibration, for rows not yet checked."""

    @available_if(_offers_probabilities)
    @docs.takes(docs.ROWS)
    def predict_proba(self, X: Data) -> Floats:
        """Return class probabilities. Needs ``probability=True``.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns in the order of ``classes_``; for an indicator matrix, each label's own.
        """
        if self._record().calibration is None:
            raise NotFittedError("predict_proba needs a model fitted with probability=True")
        return self._probabilities(X)

    @available_if(_offers_probabilities)
    @docs.takes(docs.ROWS)
    def predict_log_proba(self, X: Data) -> Floats:
        """Return the logarithm of ``predict_proba``.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns in the order of ``classes_``; for an indicator matrix, each label's own.
        """
        with np.errstate(divide="ignore"):  # a class without weight has probability 0
            logarithms: Floats = np.log(self.predict_proba(X))
        return logarithms

    @property
    def probA_(self) -> Floats:
        """The slope of each sigmoid; empty without ``probability=True``."""
        calibration = self._record().calibration
        return np.empty(0) if calibration is None else calibration.slopes

    @property
    def probB_(self) -> Floats:
        """The offset of each sigmoid; empty without ``probability=True``."""
        calibration = self._record().calibration
        return np.empty(0) if calibration is None else calibration.offsets
