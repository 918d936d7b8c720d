"""Linear machines from sums over all rows, by the method of csrc/partitioned/newton.h."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import row_norms

from widemargin import _core
from widemargin._common.report import relative_gaps
from widemargin._common.rows import row_batches
from widemargin._common.sparse import dense, is_sparse
from widemargin._common.types import Floats, Matrix
from widemargin._linear.classes import LinearSolution
from widemargin._linear.model import LinearModel, decide
from widemargin._linear.settings import LinearSettings, Objective
from widemargin.distributed._first_pass import Dataset
from widemargin.distributed._partitions import task_context
from widemargin.distributed._rounds import Driver
from widemargin.distributed._rows import RowSet

# Up to this width a matrix of second derivatives costs about as much as reading the rows.
WIDEST_HESSIAN = 1024
# Without that matrix, a problem keeps about this many vectors of its recent steps.
HISTORY_VECTORS = 20
# The first smoothing, relative to the margin or to a typical residual: near what the default tol
# needs. It is no less than a fraction of the targets' spread, or an exact fit would leave it zero.
FIRST_SMOOTHING = 0.02
LEAST_FIRST_SMOOTHING = 1e-4
REACH = 100  # in typical targets, as in csrc/linear/far_targets.cpp


class Features(NamedTuple):
    """A point (w, c) scores a row x as (feature_map(x) - centre) w + constant c + level."""

    feature_map: Callable[[Matrix], Matrix] | None
    width: int  # of the mapped rows
    hessian: bool  # whether the sums hold all of it, or only its diagonal
    constant: float
    centre: Floats | None = None
    level: float = 0.0

    def of(self, rows: RowSet) -> RowSet:
        X = rows.X if self.feature_map is None else self.feature_map(rows.X)
        X = X if self.centre is None else dense(X) - self.centre
        return replace(rows, X=X, targets=rows.targets - self.level)


def reach_of(targets: Floats, objective: Objective) -> float:
    """The size beyond which a target is far; see csrc/linear/far_targets.h."""
    sizes = np.abs(targets[targets != 0])
    matters = len(sizes) > 0 and not objective.squared
    return REACH * float(np.median(sizes) + objective.epsilon) if matters else np.inf


def solve_by_sums(
    data: Dataset,
    settings: LinearSettings,
    losses: Floats,
    start: LinearModel,
    driver: Driver,
    feature_map: Callable[[Matrix], Matrix] | None = None,
) -> LinearSolution:
    """The model is linear in ``feature_map(X)``, which workers apply to batches of rows."""
    objective, options, width = settings.objective, settings.options, start.coef.shape[1]
    # Only squared losses can do without the Hessian.
    hessian = width <= WIDEST_HESSIAN or not objective.squared
    features = Features(feature_map, width, hessian, objective.intercept_scaling)
    sample = features.of(data.sample)
    # A free intercept ignores a shift, and centred rows and targets keep their digits.
    if free := objective.free_intercept and objective.intercept_scaling > 0:
        mean = None if is_sparse(sample.X) else sample.X.mean(axis=0, dtype=np.float64)
        median = float(np.median(sample.targets)) if data.classes is None else 0.0
        features = features._replace(constant=1.0, centre=mean, level=median)
    smoothing, reach = FIRST_SMOOTHING, np.inf
    if data.classes is None:
        reach = reach_of(targets := sample.targets - features.level, objective)
        scores = decide(sample.X, start.coef, start.intercept, driver.context)[:, 0]
        smoothing *= np.abs(sample.targets - scores).clip(max=reach).mean()
        smoothing = max(smoothing, LEAST_FIRST_SMOOTHING * targets.clip(-reach, reach).std()) or 1

    centre = np.zeros(width) if features.centre is None else features.centre
    offsets = start.intercept + start.coef @ centre - features.level
    points = np.column_stack([start.coef, offsets / (features.constant or np.inf)])
    reports = np.zeros(len(losses), _core.REPORT)
    # As many problems share each pass as the budget holds Hessians, or histories, for.
    size = 8 * (width + 1) * (width + 1 if hessian else HISTORY_VECTORS)
    together = max(driver.support_budget // size, 1)
    for first in range(0, len(losses), together):
        group = slice(first, first + together)
        solvers = [
            _core.SummedNewton(loss, point, options.tol, smoothing, reach, hessian, free)
            for loss, point in zip(losses[group], points[group], strict=True)
        ]
        _run_passes(data, features, solvers, settings, driver)
        points[group] = [solver.best_point() for solver in solvers]
        reports[group] = np.concatenate([solver.reports() for solver in solvers])
    if driver.context.seconds_left() == 0:
        reports["status"][reports["status"] == _core.Status.max_iter] = _core.Status.max_time
    reports["kernel_scale"] = row_norms(sample.X, squared=True).max()
    coef = np.ascontiguousarray(points[:, :-1])
    intercept = features.constant * points[:, -1] + features.level - coef @ centre
    return LinearSolution(LinearModel(coef, intercept), reports)


def _run_passes(
    data: Dataset,
    features: Features,
    solvers: Sequence[_core.SummedNewton],
    settings: LinearSettings,
    driver: Driver,
) -> None:
    active, context = solvers, driver.context
    for _ in range(settings.options.max_steps + 1):  # the first pass only measures the start
        if not active or context.seconds_left() == 0:
            break
        sums = data.reduce(partial(_sum_rows, features, [each.probe() for each in active]), _add)
        active = [each for at, each in enumerate(active) if each.advance(sums[at], context)]
        gap = max(relative_gaps(solver.reports())[0] for solver in solvers)
        with_loss = int(sums[:, 0].max())
        driver.show(f"{with_loss:,} rows with a loss, gap {gap:.2g}, tol {settings.options.tol:g}")


def _sum_rows(features: Features, probes: list[Any], rows: RowSet) -> Floats:
    """A row of sums for each probe. Only rows that must be copied are taken in batches."""
    copied = features.feature_map is not None or features.centre is not None
    context = task_context()
    totals: list[Floats] = []
    for part in row_batches(len(rows), features.width) if copied else [None]:
        batch = features.of(rows if part is None else rows.take(part))
        sum_at = partial(_core.sum_rows, batch, features.constant, features.hessian)
        totals = [_add([*totals, np.array([sum_at(probe, context) for probe in probes])])]
    return totals[0]


def _add(parts: Sequence[Floats]) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):  # the solver refuses what is not finite
        return sum(parts[1:], parts[0])
