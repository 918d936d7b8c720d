"""The search without a grid: linear first, then RBF, each on a coarse and then a fine grid.

Every value tried is a power of two, so a point is a tuple of exponents.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.base import is_regressor

from widemargin._common.task import Task, class_totals
from widemargin._common.types import Floats
from widemargin._estimators.targets import check_weights, class_weights
from widemargin._kernel.local import largest_feasible_nu
from widemargin._search.candidates import Candidate, Params, final_step
from widemargin._search.evaluation import Evaluation
from widemargin._search.folds import Rows
from widemargin._search.scales import UNEVEN, Scales
from widemargin._search.trial import Outcome

Point: TypeAlias = tuple[int, ...]

STEP = 2  # of the coarse grid: a factor of 4
# The coarse grids, about the data's own scale.
LINEAR_C = range(-2, 7, STEP)
RBF_C = range(-1, 6, STEP)
GAMMA = range(-4, 3, STEP)
NU = range(-2, 1, STEP)  # below the largest feasible value
MOST_WIDENINGS = 6
# On scaled data, a fit takes a few steps a row. Past this, each step along C costs several times
# the last, and the cure is to scale the features.
MOST_STEPS_A_ROW = 60
MOST_UNEVEN = 1e5  # features narrower still are lost to rounding in the kernel
# Scores creep up with C for ever, and the fits slow down. Stop at this share of a standard error.
LEAST_GAIN = 0.25
# A kernel fit grows with the square of the rows, and the RBF stage makes over a hundred.
MOST_RBF_ROWS = 50_000
# With more features than rows, or this many, a hyperplane has all the freedom that it can use.
FEW_FEATURES, MANY_FEATURES = 1_000, 10_000
UNKNOWN = Scales(rows=0, features=0, variance=1.0, mean_weight=1.0, unevenness=1.0)


class Axis(NamedTuple):
    name: str
    coarse: list[int]
    highest: float = math.inf
    unit: float = 1.0
    further: Sequence[int] = ()  # tried one by one, while the fits stay quick

    def value(self, exponent: int) -> float:
        return math.ldexp(self.unit, exponent)


class Result(NamedTuple):
    candidate: int
    mean: float  # -inf if it failed
    error: float  # the standard error of that mean
    laborious: bool  # so the search goes no further that way


class Verdict(NamedTuple):
    candidate: int
    reason: str


def standard_error(scores: Floats) -> float:
    if len(scores) < 2 or not np.isfinite(scores).all():
        return 0.0
    return float(scores.std(ddof=1) / math.sqrt(len(scores)))


class Rule:
    def __init__(self, evaluation: Evaluation, scores: Callable[[list[Outcome]], Floats]) -> None:
        """`scores` gives what to maximise, by fold, from one candidate's outcomes."""
        self.evaluation, self.scores = evaluation, scores
        self.prefix, self.machine = final_step(evaluation.estimator)
        base = Candidate.of(0, evaluation.estimator, {})
        (folds,) = evaluation.waves(base)
        self.folds = [fold for fold in folds if fold.error is None]
        self.scales = evaluation.scales.get(base.setting, UNKNOWN)

    def follow(self) -> Verdict:
        kernel = getattr(self.machine, "kernel", None)
        if kernel is None:
            best = self._explore({}, [self._linear_price()])
            return Verdict(best.candidate, "A linear machine has only C to choose.")
        if kernel == "precomputed" or callable(kernel):
            best = self._explore({}, [self._price(RBF_C, 1.0)])
            return Verdict(best.candidate, "The kernel is given, so it was left as it is.")
        linear = self._explore({"kernel": "linear"}, [self._linear_price()])
        if reason := self._why_linear_will_do():
            return Verdict(linear.candidate, f"RBF was not tried: {reason}.")
        gamma = Axis("gamma", _about(1 / _usable(self.scales.variance), GAMMA))
        rbf = self._explore({"kernel": "rbf"}, [self._price(RBF_C, 1.0), gamma])
        scores = f"linear {linear.mean:.4g}, RBF {rbf.mean:.4g} +- {rbf.error:.2g}"
        if linear.mean >= rbf.mean - rbf.error:
            return Verdict(
                linear.candidate, f"RBF does not lead by over a standard error ({scores})."
            )
        return Verdict(rbf.candidate, f"RBF leads by more than a standard error ({scores}).")

    def _why_linear_will_do(self) -> str:
        rows, features = self.scales.rows, self.scales.features
        if rows > MOST_RBF_ROWS:
            return f"with {rows:,} training rows it would take long; name it in a grid to try it"
        if features >= np.clip(rows, FEW_FEATURES, MANY_FEATURES):
            return f"with {features:,} features for {rows:,} training rows it seldom gains"
        return ""

    def _linear_price(self) -> Axis:
        """Scaling X by s is scaling C by s^2. Under uneven features, go on to the narrow ones'."""
        axis = self._price(LINEAR_C, self.scales.variance)
        if axis.name != "C" or not self.scales.needs_scaling:
            return axis
        top = axis.coarse[-1]
        span = 2 * math.log2(min(self.scales.unevenness, MOST_UNEVEN) / UNEVEN)
        return axis._replace(further=range(top + STEP, top + math.ceil(span) + STEP, STEP))

    def _price(self, offsets: range, kernel_scale: float) -> Axis:
        """C, about the value at which the loss and the penalty weigh alike; or else nu."""
        if not hasattr(self.machine, "C"):
            return Axis("nu", list(NU), highest=0, unit=self._largest_nu())
        centre = 1 / _usable(kernel_scale * self.scales.mean_weight)
        if is_regressor(self.machine) and "squared" not in getattr(self.machine, "loss", ""):
            centre *= _usable(self._of_training_rows(_spread_of_targets))
        return Axis("C", _about(centre, offsets))

    def _largest_nu(self) -> float:
        """What every fold can meet: twice the lightest class's share beside the heaviest."""

        def limit(rows: Rows) -> float:
            classes, labels = np.unique(np.ravel(rows.y), return_inverse=True)
            weights = check_weights(rows.params.get("sample_weight"), labels)
            factors = class_weights(
                self.machine.class_weight, classes, class_totals(labels, weights, len(classes))
            )
            return largest_feasible_nu(Task(weights, labels, factors))[0]

        return 0.9 * self._of_training_rows(limit)  # at the limit, a whole class is in the band

    def _of_training_rows(self, statistic: Callable[[Rows], Any]) -> float:
        """The least over the folds; 1 for rows that the fits are going to refuse."""
        try:
            return float(
                min(statistic(fold.training(self.evaluation.study)) for fold in self.folds)
            )
        except (TypeError, ValueError):
            return 1.0

    def _explore(self, fixed: Params, axes: list[Axis]) -> Result:
        tried: dict[Point, Result] = {}
        centre = [float(np.mean(axis.coarse)) for axis in axes]

        def visit(points: Iterable[Point]) -> Point:
            """Try those that are new. Return the best so far; of equals, the most central."""
            fresh = [point for point in points if point not in tried]
            rows = self.evaluation.run([self._params(fixed, axes, point) for point in fresh])
            tried.update(zip(fresh, map(self._result, rows), strict=True))
            return max(tried, key=lambda point: (tried[point].mean, -math.dist(point, centre)))

        best = visit(product(*(axis.coarse for axis in axes)))
        for exponent in axes[0].further:
            if tried[(exponent - STEP,)].laborious:
                break
            best = visit([(exponent,)])
        for _ in range(MOST_WIDENINGS):  # inside the grid, a point has no new neighbours
            before = tried[best]
            if before.laborious:
                break
            best = visit(_neighbours(axes, best, STEP))
            if not tried[best].mean - before.mean > LEAST_GAIN * before.error:
                break
        return tried[visit(_neighbours(axes, best, 1))]

    def _result(self, outcomes: list[Outcome]) -> Result:
        scores = self.scores(outcomes)
        mean = -math.inf if np.isnan(scores).any() else float(scores.mean())
        laborious = any(
            outcome.error or outcome.shortfalls or outcome.steps_a_row > MOST_STEPS_A_ROW
            for outcome in outcomes
        )
        return Result(outcomes[0].candidate, mean, standard_error(scores), laborious)

    def _params(self, fixed: Params, axes: list[Axis], point: Point) -> Params:
        values = {axis.name: axis.value(at) for axis, at in zip(axes, point, strict=True)}
        return {self.prefix + name: value for name, value in (fixed | values).items()}


def _neighbours(axes: list[Axis], point: Point, step: int) -> Iterable[Point]:
    around = (
        [near for near in (at - step, at, at + step) if near <= axis.highest]
        for axis, at in zip(axes, point, strict=True)
    )
    return product(*around)


def _spread_of_targets(rows: Rows) -> float:
    return float(np.std(np.asarray(rows.y, float)))


def _about(centre: float, offsets: range) -> list[int]:
    return [round(math.log2(_usable(centre))) + offset for offset in offsets]


def _usable(scale: float) -> float:
    """1 for constant data, and for a scale so extreme that the fits will refuse it."""
    return scale if 1e-280 < scale < 1e280 else 1.0
