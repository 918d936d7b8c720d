"""What the regressors of both families share."""

from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array

from widemargin._common.devices import on_host
from widemargin._common.sparse import dense
from widemargin._common.task import Examples, Task
from widemargin._common.types import Data, Floats
from widemargin._estimators import docs
from widemargin._estimators.base import BaseMachine
from widemargin._estimators.targets import check_targets, check_weights, has_several_columns


class Regressor(MultiOutputMixin, RegressorMixin, BaseMachine):
    def _examples(self, X: Data, y: Any, sample_weight: ArrayLike | None) -> Examples:
        if has_several_columns(y):
            columns = list(check_array(dense(y), dtype=np.float64, order="F", input_name="y").T)
        else:
            columns = [check_targets(self, y)]
        X = self._check_training_rows(X)
        weights = check_weights(sample_weight, X, columns[0])
        return Examples(X, [Task(weights, column) for column in columns])

    @wraps(RegressorMixin.score, assigned=["__doc__"])
    def score(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        return float(super().score(X, on_host(y), on_host(sample_weight)))

    @docs.takes(docs.ROWS)
    def predict(self, X: Data) -> Floats:
        """Return the predicted targets, accurate in float64.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            One value a row, for each target.
        """
        values = self._decide(X)
        return values[:, 0] if values.shape[1] == 1 else values
