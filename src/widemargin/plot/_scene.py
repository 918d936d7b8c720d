"""A model, its rows and a mesh around them, checked before anything is drawn."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from widemargin._common.sparse import dense
from widemargin._common.types import Bools, Data, Floats
from widemargin.plot import _style

PADDING = 0.08  # around the rows, as a share of their range
# A linear machine's tol bounds its objective, which leaves a row on the margin about this far off.
LINEAR_ROUNDING = 0.01
# As a share of the rows' range: a transformer may round differently in fit and in transform.
SAME_ROW = 1e-6
# The area of a row's marker in square points. It shrinks beyond this many rows, to the least.
DOT, FEW_ROWS, LEAST_DOT = 26, 200, 4


class Scene:
    def __init__(self, model: Any, X: Data, y: Any, resolution: int) -> None:
        self._stages, self._X = _style.stages_to_draw(model), X
        self.machine = machine = self._stages.machine
        self.points = dense(check_array(X, accept_sparse=True, dtype=np.float64, input_name="X"))
        width = self.points.shape[1]
        if width != 2 and not (width == 1 and is_regressor(machine)):
            raise ValueError(
                f"A boundary can be drawn for two features, and a tube for one, but X has {width}. "
                "Fit a model to fewer, or use widemargin.plot.margins, which takes any number."
            )
        if resolution < 2:
            raise ValueError(f"resolution must be at least 2, but it is {resolution}.")
        if y is None and (is_classifier(machine) or is_regressor(machine)):
            raise ValueError("y is needed, to show which rows violate the margin.")
        self.y = np.zeros(len(self.points)) if y is None else column_or_1d(y)
        check_consistent_length(self.points, self.y)
        self.seen = self._stages.transform(X)
        self.predicted = machine.predict(self.seen)
        if is_classifier(machine):
            self.margins = machine.functional_margin(self.seen, self.y)
        features = getattr(X, "columns", self._stages.feature_names)
        features = [f"feature {j}" for j in range(width)] if features is None else features
        target = getattr(y, "name", None)
        self.names = [*features, "target" if target in (None, "") else target]
        self.ticks = [np.linspace(low, high, resolution) for low, high in self._corners().T]
        self._mesh = self._transform(np.reshape(np.meshgrid(*self.ticks), (width, -1)).T)
        self.dot_size = max(DOT * min(FEW_ROWS / len(self.y), 1), LEAST_DOT)
        # How far a row that lies on the margin may seem to be from it.
        self.rounding = max(machine.tol, 0 if hasattr(machine, "support_") else LINEAR_ROUNDING)
        if width == 1:  # a tube is drawn over the feature and the target
            self.points = np.column_stack([self.points, self.y.astype(float)])

    def _corners(self) -> Floats:
        tight = np.array([self.points.min(axis=0), self.points.max(axis=0)])
        span = np.where(tight[0] < tight[1], tight[1] - tight[0], np.maximum(abs(tight[0]), 1))
        padded: Floats = tight + np.outer([-PADDING, PADDING], span)
        try:
            with np.errstate(all="ignore"):
                self.machine.predict(self._transform(padded))
        except ValueError:  # the chi2 kernel or a logarithm may refuse what lies beyond the rows
            return tight
        return padded

    def _transform(self, points: Floats) -> Data:
        if hasattr(self._X, "columns"):
            points = type(self._X)(dict(zip(self._X.columns, points.T, strict=True)))
        return self._stages.transform(points)

    def on_mesh(self, method: Any) -> Any:
        return np.reshape(method(self._mesh), [len(ticks) for ticks in self.ticks])

    def support(self, on_or_beyond_margin: Bools) -> Bools:
        """By value, not by `support_`, as these rows need not be the training rows."""
        vectors = getattr(self.machine, "support_vectors_", None)
        if vectors is None or self.machine.kernel == "precomputed":
            return on_or_beyond_margin
        if len(self.machine.support_) == 0:
            return np.zeros(len(self.points), bool)
        vectors, rows = (np.asarray(dense(each), np.float64) for each in (vectors, self.seen))
        found: Bools = KDTree(vectors).query(rows)[0] <= SAME_ROW * np.ptp(rows, axis=0).max()
        return found
