"""Solves a linear problem from sums over all rows, when too many of them have a loss to collect.

Newton's method minimises the primal objective, with one pass for each point that it tries; on wide
data, L-BFGS does, for the squared losses alone. The other losses are smoothed, no more than the gap
allows. The slopes of the smoothed loss are feasible multipliers, so each pass proves a gap.
"""

from collections import deque
from collections.abc import Callable, Generator
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import LbfgsInvHessProduct

from widemargin._common.types import Floats
from widemargin.distributed._losses import Loss, Probe, Sums

ROUNDOFF = float(np.finfo(np.float64).eps)
# Wolfe's conditions: the share of the promised decrease to gain, and of the slope to lose.
LEAST_GAIN = 1e-4
LEAST_FLATTENING = 0.1
# Interpolation may creep up on a sharp bend, so now and then the bracket is halved. A search that
# takes more passes than the most is lost in rounding.
TRIALS_A_HALVING = 4
MOST_TRIALS = 40
# The smoothing is cut once a step promises only this share of its bias, by a factor in this range.
# Cutting sooner or deeper loses the curved rows, which takes more passes than it saves.
SETTLED = 0.01
SHARPENING = (0.3, 0.5)
REMEMBERED_STEPS = 10
# Steps in a row that may lower neither the objective nor the gap.
PATIENCE = 3


class Position(NamedTuple):
    """A point, with the smoothed objective there."""

    point: Floats
    value: float
    gradient: Floats
    sums: Sums


class Trial(NamedTuple):
    """The smoothed objective along a step."""

    length: float
    value: float
    slope: float
    curvature: float  # zero if unknown


Search: TypeAlias = Generator[Probe, Sums, Position | None]


class Descent:
    """One problem. `probes` asks for passes, so that several problems can share them."""

    def __init__(self, loss: Loss, start: Floats, smoothing: float, tol: float) -> None:
        self.best_point, self.primal, self.dual, self.passes = start, np.inf, 0.0, 0
        self._loss, self._smoothing, self._tol = loss, smoothing, tol
        self._rounding = 0.0
        self._free_intercept = (
            loss.objective.free_intercept and loss.objective.intercept_scaling > 0
        )
        self._penalised = np.ones(len(start))
        self._penalised[-1] = not self._free_intercept
        self._memory: deque[tuple[Floats, Floats]] = deque(maxlen=REMEMBERED_STEPS)

    @property
    def gap(self) -> float:
        return max(abs(self.primal - self.dual), self._rounding)

    @property
    def is_optimal(self) -> bool:
        return self.gap <= self._tol * self.primal < np.inf

    def probes(self) -> Generator[Probe, Sums, None]:
        """Ends only when rounding allows no more progress."""
        here: Position | None = yield from self._visit(self.best_point)
        idle = 0
        while here is not None and idle < PATIENCE:
            solve = self._inverse_hessian(here.sums.curvature)
            step = -solve(here.gradient)
            decrement, bias = -float(here.gradient @ step), float(here.sums.bias)
            allowed = max(self._tol * self.primal / 2, self._rounding)
            if bias > allowed and decrement < SETTLED * bias:
                here = yield from self._sharpen(here, step, solve, allowed / bias)
            elif decrement > 0:
                value, gap = here.value, self.gap
                here = yield from self._search_line(here, step)
                idle = 0 if self.gap < gap or (here and here.value < value) else idle + 1
            else:
                return

    def _sharpen(
        self, here: Position, step: Floats, solve: Callable[[Floats], Floats], allowed_share: float
    ) -> Search:
        """The bias falls as the square of the smoothing. The curved rows should stay curved."""
        factor = float(np.clip(np.sqrt(allowed_share / 2), *SHARPENING))
        self._smoothing *= factor
        return (
            yield from self._visit(here.point + step + (1 - factor) * solve(here.sums.bent_pull))
        )

    def _search_line(self, here: Position, step: Floats) -> Search:
        """Takes the whole step if that is any good, and else closes in on the minimum along it."""
        start = low = self._along(here, step, 0.0)
        high, best, length = None, None, 1.0
        for turn in range(1, MOST_TRIALS + 1):
            there = yield from self._visit(here.point + length * step)
            trial = self._along(there, step, length)
            if trial.slope > 0 and trial.value > start.value + LEAST_GAIN * length * start.slope:
                high = trial
            elif high is not None and trial.slope < (1 - LEAST_FLATTENING) * start.slope:
                low, best = trial, there
            else:
                if trial.slope > start.slope and there.sums.curvature.ndim == 1:
                    self._memory.append((length * step, there.gradient - here.gradient))
                return there
            stuck = turn % TRIALS_A_HALVING == 0
            length = (low.length + high.length) / 2 if stuck else _interpolate(low, high)
        return best

    def _along(self, position: Position, step: Floats, length: float) -> Trial:
        matrix = position.sums.curvature
        bend = (step @ matrix + self._penalised * step) @ step if matrix.ndim == 2 else 0
        return Trial(length, position.value, float(position.gradient @ step), float(bend))

    def _visit(self, point: Floats) -> Generator[Probe, Sums, Position]:
        sums = yield Probe(self._loss, point, self._smoothing)
        if not all(np.isfinite(part).all() for part in sums):
            raise ValueError(
                "The objective overflows float64 at this scale. Scale the features and targets, "
                "or lower C or the weights."
            )
        self.passes += 1
        penalty = float(self._penalised @ point**2) / 2
        if penalty + sums.loss < self.primal:
            self.best_point, self.primal = point, penalty + float(sums.loss)
        self._raise_dual(sums)
        gradient = self._penalised * point - sums.pulls.sum(axis=0)
        return Position(point, penalty + float(sums.smoothed_loss), gradient, sums)

    def _raise_dual(self, sums: Sums) -> None:
        """Under a free intercept the multipliers must sum to zero, so the heavier side shrinks."""
        scales, masses = np.ones(2), np.abs(sums.pulls[:, -1])
        if self._free_intercept:
            np.divide(masses.min(), masses, out=scales, where=masses > 0)
        pull = scales @ sums.pulls
        damped = scales**2 @ sums.squares / 4 if self._loss.objective.squared else 0
        dual = float(scales @ sums.gains - damped - self._penalised @ pull**2 / 2)
        if dual > self.dual:
            self.dual, self._rounding = dual, ROUNDOFF * float(np.abs(sums.gains).sum())

    def _inverse_hessian(self, curvature: Floats) -> Callable[[Floats], Floats]:
        """It works in units that make the Hessian's diagonal 1."""
        diagonal = self._penalised + (curvature if curvature.ndim == 1 else curvature.diagonal())
        units = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
        if curvature.ndim == 2:
            hessian = units[:, None] * curvature * units
            np.fill_diagonal(hessian, 1)
            values, vectors = np.linalg.eigh(hessian)
            values = np.maximum(values, ROUNDOFF * values[-1])
            return lambda vector: units * (vectors @ (units * vector @ vectors / values))
        if not self._memory:
            return lambda vector: units * units * vector
        steps, changes = map(np.array, zip(*self._memory, strict=True))
        units *= np.sqrt(steps[-1] @ changes[-1] / np.square(units * changes[-1]).sum())
        product = LbfgsInvHessProduct(steps / units, changes * units)
        return lambda vector: units * product.matvec(units * vector)


def _interpolate(low: Trial, high: Trial) -> float:
    """A Newton step back from the high end, or else where the two ends' tangents cross."""
    width = high.length - low.length
    if high.slope < high.curvature * width:
        return high.length - high.slope / high.curvature
    share = (high.slope * width - (high.value - low.value)) / (high.slope - low.slope)
    return low.length + (share if 0 < share < width else width / 2)
