"""What the regressors of both families share."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from widemargin._common.task import Examples
from widemargin._common.types import Data, Floats
from widemargin._estimators.base import BaseMachine
from widemargin._estimators.targets import regression_examples


class Regressor(MultiOutputMixin, RegressorMixin, BaseMachine):
    def _examples(self, X: Data, y: Any, sample_weight: ArrayLike | None) -> Examples:
        return regression_examples(self, X, y, sample_weight, self._check_training_rows)

    def predict(self, X: Data) -> Floats:
        """Return the predicted targets, accurate in float64.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows. For a precomputed kernel, their values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            One value a row, for each target.
        """
        values = self._decide(X)
        return values[:, 0] if values.shape[1] == 1 else values
