"""The search without a grid: linear first, then RBF, each on a coarse and then a fine grid.

Every value tried is a power of two, so a point is a tuple of exponents.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
from sklearn.base import is_regressor

from widemargin._common.task import Examples
from widemargin._common.types import Floats
from widemargin._estimators.machines import SVR
from widemargin._kernel.feasible import largest_feasible_nu
from widemargin._search.candidates import Candidate, Params, find_machine
from widemargin._search.evaluation import Evaluation
from widemargin._search.folds import rows_inside
from widemargin._search.scales import UNEVEN, Scales

Point: TypeAlias = tuple[int, ...]

STEP = 2  # of the coarse grid: a factor of 4
# The coarse grids, about the data's own scale.
LINEAR_C = range(-2, 7, STEP)
RBF_C = range(-1, 6, STEP)
GAMMA = range(-4, 3, STEP)
NU = range(-2, 1, STEP)  # below the largest feasible value
EPSILON = range(-5, 0, STEP)  # about the spread of the targets
SMALL_SPREAD = 0.1  # below it, the default tol is over 1% of the targets' spread
MOST_WIDENINGS = 6
# On scaled data, a fit takes a few steps a row. Past this, each step along C costs several times
# the last, and the cure is to scale the features.
MOST_STEPS_A_ROW = 60
MOST_STEPS_A_SAMPLED_ROW = 10  # fewer, as the refit has more rows, and more steps for each
MOST_UNEVEN = 1e5  # features narrower still are lost to rounding in the kernel
# Scores creep up with C for ever, and the fits slow down. Stop at this share of a standard error.
LEAST_GAIN = 0.25
# With more features than rows, or this many, a hyperplane has all the freedom that it can use.
FEW_FEATURES, MANY_FEATURES = 1_000, 10_000
UNKNOWN = Scales(features=0, width=0.0, variance=1.0, mean_weight=1.0, unevenness=1.0)


class Axis(NamedTuple):
    name: str
    coarse: list[int]
    highest: float = math.inf
    unit: float = 1.0
    further: Sequence[int] = ()  # tried one by one, while the fits stay quick


class Result(NamedTuple):
    candidate: int
    mean: float  # -inf if it failed
    error: float  # the standard error of that mean
    too_slow: bool  # so the search goes no further that way
    reason: str = ""  # why it was chosen


def standard_error(scores: Floats) -> float:
    if len(scores) < 2 or not np.isfinite(scores).all():
        return 0.0
    return float(scores.std(ddof=1) / math.sqrt(len(scores)))


def choose(evaluation: Evaluation, grid: list[Params]) -> Result:
    """The best of the choices at the points of `grid` that there is time for."""
    points = (given for given in grid if given is grid[0] or not evaluation.inputs.out_of_time())
    choices = (AutoGrid(evaluation, given).choose() for given in points)
    return max(choices, key=lambda result: result.mean)


class AutoGrid:
    """Chooses the kernel, C, gamma and epsilon, but for those among the `given` parameters."""

    def __init__(self, evaluation: Evaluation, given: Params) -> None:
        self.evaluation, self.given = evaluation, given
        self.base = Candidate.of(0, evaluation.inputs.estimator, given)
        self.prefix, self.machine = find_machine(self.base.estimator)
        self.folds = [fold for fold in evaluation.keep_folds(self.base) if fold.error is None]
        self.scales = evaluation.scales.get(self.base.preprocessing_key, UNKNOWN)
        self.kernel = getattr(self.machine, "kernel", None)
        self.has_values = self.kernel == "precomputed" or callable(self.kernel)
        self.spread = 1.0
        if is_regressor(self.machine):
            self.spread = _usable(self._least_over_folds(_spread_of_targets))
        self._tried: dict[frozenset[tuple[str, float]], Result] = {}

    def choose(self) -> Result:
        if self.kernel is None:
            return self._tune("linear")._replace(reason="A linear machine has only C to choose.")
        if self.has_values or not self._is_free("kernel"):
            reason = "The kernel is given, so it was left as it is."
            return self._tune(self.kernel)._replace(reason=reason)
        linear = self._tune("linear")
        if reason := self._why_linear_will_do():
            return linear._replace(reason=f"RBF was not tried: {reason}.")
        rbf = self._tune("rbf")
        scores = f"linear {linear.mean:.4g}, RBF {rbf.mean:.4g} +- {rbf.error:.2g}"
        if linear.mean >= rbf.mean - rbf.error:
            return linear._replace(reason=f"RBF does not lead by over a standard error ({scores}).")
        return rbf._replace(reason=f"RBF leads by more than a standard error ({scores}).")

    def corners(self) -> list[Params]:
        """Of the coarse grid of the nonlinear kernel that is to be tried, if there is one."""
        if self.kernel is None or self.has_values:
            return []
        kernel = "rbf" if self._is_free("kernel") else self.kernel
        if kernel == "linear" or (self._is_free("kernel") and self._why_linear_will_do()):
            return []
        fixed, axes = self._stage(kernel)
        ends = product(*((axis.coarse[0], axis.coarse[-1]) for axis in axes))
        return [self._params(fixed | _values(axes, point)) for point in ends]

    def _is_free(self, name: str) -> bool:
        return self.prefix + name not in self.given

    def _is_default(self, name: str) -> bool:
        """Whether a kernel regressor has that parameter, and the caller has left it alone."""
        value = getattr(self.machine, name, None) if self.kernel is not None else None
        return is_regressor(self.machine) and value == getattr(SVR(), name) and self._is_free(name)

    def _why_linear_will_do(self) -> str:
        features, rows = self.scales.features, self.evaluation.inputs.training_rows
        if features >= np.clip(rows, FEW_FEATURES, MANY_FEATURES):
            return f"with {features:,} features for {rows:,} training rows it seldom gains"
        return "max_time ran out" if self.evaluation.inputs.out_of_time() else ""

    def _stage(self, kernel: str) -> tuple[Params, list[Axis]]:
        """The parameters that one kernel's grid fixes, and those that it varies."""
        chosen = self.kernel is not None and not self.has_values
        fixed: Params = {"kernel": kernel} if chosen else {}
        axes = [self._linear_c() if kernel == "linear" else self._c_or_nu(RBF_C, 1.0)]
        if chosen and kernel != "linear":
            axes.append(Axis("gamma", _about(1 / _usable(self.scales.variance), GAMMA)))
        # Both of these are in the targets' units, and their defaults suit a spread of about 1.
        if self._is_default("epsilon"):
            fixed["epsilon"] = 2.0 ** _about(self.spread, EPSILON)[1]
        if self._is_default("tol") and self.spread < SMALL_SPREAD:
            fixed["tol"] = self.machine.tol * 10.0 ** math.floor(math.log10(self.spread))
        return fixed, [axis for axis in axes if self._is_free(axis.name)]

    def _tune(self, kernel: str) -> Result:
        fixed, axes = self._stage(kernel)
        values, best = self._explore(fixed, axes)
        if "epsilon" in fixed:
            _, best = self._explore(values, [Axis("epsilon", _about(self.spread, EPSILON))])
        return best

    def _linear_c(self) -> Axis:
        """Scaling X by s is scaling C by s^2. Uneven features need a C for the narrow ones too."""
        axis = self._c_or_nu(LINEAR_C, self.scales.variance)
        if axis.name != "C" or not self.scales.needs_scaling:
            return axis
        top = axis.coarse[-1]
        span = 2 * math.log2(min(self.scales.unevenness, MOST_UNEVEN) / UNEVEN)
        return axis._replace(further=range(top + STEP, top + math.ceil(span) + STEP, STEP))

    def _c_or_nu(self, offsets: range, kernel_scale: float) -> Axis:
        """C, about the value at which the loss and the penalty weigh alike; or else nu."""
        if not hasattr(self.machine, "C"):  # at the largest nu, a whole class is in the margin
            return Axis("nu", list(NU), highest=0, unit=0.9 * self._least_over_folds(_largest_nu))
        spread = 1.0 if "squared" in getattr(self.machine, "loss", "") else self.spread
        centre = spread / _usable(kernel_scale * self.scales.mean_weight)
        return Axis("C", _about(centre, offsets))

    def _least_over_folds(self, statistic: Callable[[Examples], float]) -> float:
        """1 for rows that the fits are going to refuse."""
        step, inputs = self.base.step, self.evaluation.inputs
        try:
            seen = (rows_inside(step, fold.training(inputs)) for fold in self.folds)
            return min(statistic(rows.checked_for(self.machine)) for rows in seen)
        except (TypeError, ValueError):
            return 1.0

    def _explore(self, fixed: Params, axes: list[Axis]) -> tuple[Params, Result]:
        tried: dict[Point, Result] = {}
        centre = [float(np.mean(axis.coarse)) for axis in axes]

        def visit(points: Iterable[Point]) -> Point:
            """Return the best so far; of equals, the most central."""
            if not (tried and self.evaluation.inputs.out_of_time()):
                grid = {point: fixed | _values(axes, point) for point in points}
                tried.update(zip(grid, self._results(list(grid.values())), strict=True))
            return max(tried, key=lambda point: (tried[point].mean, -math.dist(point, centre)))

        best = visit(product(*(axis.coarse for axis in axes)))
        for exponent in axes[0].further if axes else ():
            if (last := tried.get((exponent - STEP,))) is None or last.too_slow:
                break
            best = visit([(exponent,)])
        for _ in range(MOST_WIDENINGS):  # inside the grid, a point has no new neighbours
            before = tried[best]
            if before.too_slow:
                break
            best = visit(_neighbours(axes, best, STEP))
            if not tried[best].mean - before.mean > LEAST_GAIN * before.error:
                break
        best = visit(_neighbours(axes, best, 1))
        return fixed | _values(axes, best), tried[best]

    def _results(self, grid: list[Params]) -> list[Result]:
        """Only those that are new are fitted."""
        keys = [frozenset(values.items()) for values in grid]
        fresh = {key: grid[at] for at, key in enumerate(keys) if key not in self._tried}
        numbers = self.evaluation.run([self._params(values) for values in fresh.values()])
        most_steps = MOST_STEPS_A_SAMPLED_ROW if self.evaluation.sampled else MOST_STEPS_A_ROW
        for key, number in zip(fresh, numbers, strict=True):
            scores = self.evaluation.scores(number)
            mean = -math.inf if np.isnan(scores).any() else float(scores.mean())
            too_slow = any(
                outcome.error or outcome.shortfalls or outcome.steps_a_row > most_steps
                for outcome in self.evaluation.outcomes[number]
            )
            self._tried[key] = Result(number, mean, standard_error(scores), too_slow)
        return [self._tried[key] for key in keys]

    def _params(self, values: Params) -> Params:
        return self.given | {self.prefix + name: value for name, value in values.items()}


def _values(axes: list[Axis], point: Point) -> Params:
    return {axis.name: math.ldexp(axis.unit, at) for axis, at in zip(axes, point, strict=True)}


def _neighbours(axes: list[Axis], point: Point, step: int) -> Iterable[Point]:
    around = (
        [near for near in (at - step, at, at + step) if near <= axis.highest]
        for axis, at in zip(axes, point, strict=True)
    )
    return product(*around)


def _largest_nu(examples: Examples) -> float:
    return min(largest_feasible_nu(task)[0] for task in examples.tasks if task.present().sum() > 1)


def _spread_of_targets(examples: Examples) -> float:
    """Their standard deviation; of several targets, the median one."""
    variances = [np.cov(np.asarray(t.targets), aweights=t.weights, ddof=0) for t in examples.tasks]
    return float(np.median(np.sqrt(variances)))


def _about(centre: float, offsets: range) -> list[int]:
    return [round(math.log2(_usable(centre))) + offset for offset in offsets]


def _usable(scale: float) -> float:
    """1 for constant data, and for a scale so extreme that the fits will refuse it."""
    return scale if 1e-280 < scale < 1e280 else 1.0
