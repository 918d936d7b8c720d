"""A model, its rows and a mesh around them, checked before anything is drawn."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.spatial import KDTree
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from widemargin._common.cached import cached_property
from widemargin._common.types import Data, Floats, Labels
from widemargin._estimators.base import record_of
from widemargin._estimators.targets import label_indices
from widemargin.plot import _style

Mask: TypeAlias = NDArray[np.bool_]

PADDING = 0.08  # around the rows, as a share of their range
# The legend lies above the rows, and each of its lines takes this share more.
LEGEND_LINE, LEGEND_COLUMNS, MOST_LEGEND_LINES = 0.09, 3, 6
# A linear machine's tol bounds its objective, which leaves a row on the margin about this far off.
LINEAR_ROUNDING = 0.01
# As a share of the rows' range: a transformer may round differently in fit and in transform.
SAME_ROW = 1e-6


@dataclass(frozen=True)
class Scene:
    model: Any
    machine: Any
    X: Data  # as the caller gave it
    points: Floats
    y: Labels
    names: list[object]  # of the features, then of the target
    ticks: list[Floats]  # the mesh, by feature

    @classmethod
    def of(cls, model: Any, X: Data, y: Any, resolution: int) -> "Scene":
        model, machine = _style.unwrap(model)
        points = check_array(X, accept_sparse=True, dtype=np.float64, input_name="X")
        width = points.shape[1]
        if width != 2 and not (width == 1 and is_regressor(machine)):
            raise ValueError(
                f"A boundary can be drawn for two features, and a tube for one, but X has {width}. "
                "Fit a model to fewer, or use widemargin.plot.margins, which takes any number."
            )
        if resolution < 2:
            raise ValueError(f"resolution must be at least 2, but it is {resolution}.")
        if y is None and (is_classifier(machine) or is_regressor(machine)):
            raise ValueError("y is needed, to show which rows violate the margin.")
        points = points.toarray() if sp.issparse(points) else points
        targets = np.zeros(len(points)) if y is None else column_or_1d(y)
        check_consistent_length(points, targets)
        if is_classifier(machine):
            label_indices(
                record_of(machine).classes, points, targets
            )  # refuses a label that fit did not see
        numbered = [f"feature {column}" for column in range(width)]
        features = getattr(X, "columns", getattr(model, "feature_names_in_", numbered))
        target = getattr(y, "name", None)
        names = [*features, "target" if target in (None, "") else target]
        lines = -(-(len(getattr(machine, "classes_", ())) + 2) // LEGEND_COLUMNS)
        headroom = [0, LEGEND_LINE * float(np.clip(lines, 2, MOST_LEGEND_LINES))]
        ticks = [_padded(points[:, at], headroom[at], resolution) for at in range(width)]
        scene = cls(model, machine, X, points, targets, names, ticks)
        return scene if scene._accepts_corners() else scene._unpadded()

    def _accepts_corners(self) -> bool:
        """The chi2 kernel, a logarithm and the like may refuse what lies beyond the rows."""
        corners = np.array([ticks[[0, -1]] for ticks in self.ticks]).T
        try:
            with np.errstate(all="ignore"):
                self.machine.predict(self._seen(corners))
        except ValueError:
            return False
        return True

    def _unpadded(self) -> "Scene":
        self.machine.predict(self.seen)  # or the fault is not in the padding
        ticks = np.linspace(self.points.min(axis=0), self.points.max(axis=0), len(self.ticks[0]))
        return replace(self, ticks=list(ticks.T))

    def _seen(self, points: Floats) -> Data:
        if hasattr(self.X, "columns"):
            points = type(self.X)(dict(zip(self.X.columns, points.T, strict=True)))
        return _style.as_seen(self.model, points)

    @cached_property
    def seen(self) -> Data:
        return _style.as_seen(self.model, self.X)

    @cached_property
    def mesh(self) -> Data:
        return self._seen(np.column_stack([axis.ravel() for axis in np.meshgrid(*self.ticks)]))

    def on_mesh(self, values: Any) -> Any:
        return np.reshape(values, [len(ticks) for ticks in self.ticks])

    @property
    def rounding(self) -> float:
        """How far a row that lies on the margin may seem to be from it."""
        tol = float(self.machine.tol)
        return tol if hasattr(self.machine, "support_") else max(tol, LINEAR_ROUNDING)

    def support(self, on_or_beyond_margin: Mask) -> Mask:
        """By value, not by `support_`, as these rows need not be the training rows."""
        vectors = getattr(self.machine, "support_vectors_", None)
        if vectors is None or self.machine.kernel == "precomputed":
            return on_or_beyond_margin
        if len(self.machine.support_) == 0:
            return np.zeros(len(self.points), bool)
        vectors, rows = _dense(vectors), _dense(self.seen)
        distances, _ = KDTree(vectors).query(rows)
        found: Mask = distances <= SAME_ROW * np.ptp(rows, axis=0).max()
        return found


def _dense(X: Data) -> Floats:
    return np.asarray(X.toarray() if sp.issparse(X) else X, np.float64)


def _padded(values: Floats, headroom: float, count: int) -> Floats:
    span = np.ptp(values) or max(abs(values[0]), 1)
    return np.linspace(
        values.min() - PADDING * span, values.max() + (PADDING + headroom) * span, count
    )
