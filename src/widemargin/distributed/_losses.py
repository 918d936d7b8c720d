"""The linear machines' losses on a partition. The notation is that of csrc/linear/problem.h."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin._common.context import Context
from widemargin._common.pairs import REST
from widemargin._common.rows import row_batches
from widemargin._common.types import Floats, Matrix
from widemargin._linear.model import LinearModel, decide
from widemargin._linear.settings import Contrast, Objective
from widemargin.distributed._rows import Rows
from widemargin.distributed._scan import Tally
from widemargin.distributed._threads import one_blas_thread

# Up to this width a matrix of second derivatives costs about as much as reading the rows.
WIDEST_HESSIAN = 1024


@dataclass(frozen=True)
class Loss:
    """Of one problem. A regression has no contrast."""

    objective: Objective
    contrast: Contrast | None

    def weights_and_targets(self, rows: Rows) -> tuple[Floats, Floats]:
        if self.contrast is None:
            return rows.weights, rows.targets
        positive, negative, positive_factor, negative_factor = self.contrast
        own = rows.targets == positive
        other = (
            negative_factor if negative == REST else negative_factor * (rows.targets == negative)
        )
        return rows.weights * np.where(own, positive_factor, other), np.where(own, 1.0, -1.0)

    def excess(self, residuals: Floats, targets: Floats) -> Floats:
        """How far each row is beyond its margin or tube; negative if it has no loss."""
        if self.contrast is None:
            return np.abs(residuals) - self.objective.epsilon
        return residuals * targets

    def total(self, weights: Floats, excess: Floats) -> float:
        errors = np.maximum(excess, 0)
        total = float((weights * (errors * errors if self.objective.squared else errors)).sum())
        return self.objective.C * total if total > 0 else 0.0  # C may be infinite


@dataclass(frozen=True, eq=False)
class LinearJudge:
    losses: Sequence[Loss]
    model: LinearModel
    allowance = 0.0

    @property
    def problems(self) -> int:
        return len(self.losses)

    def assess(self, rows: Rows, context: Context) -> tuple[Floats, Tally]:
        """A row without a multiplier adds its whole loss to the gap."""
        scores = decide(rows.X, self.model.coef, self.model.intercept, context)
        worst, tally = np.full(len(rows), -np.inf), Tally.of_nothing(self.problems)
        for problem, loss in enumerate(self.losses):
            weights, targets = loss.weights_and_targets(rows)
            excess = loss.excess(targets - scores[:, problem], targets)
            np.maximum(worst, excess, out=worst, where=weights > 0)
            tally.gap[problem] = loss.total(weights, excess)
        return worst, tally


class Design(NamedTuple):
    """A point (w, c) scores a row x as (x - centre) w + constant c + level."""

    constant: float
    centre: Floats | None = None
    level: float = 0.0


class Probe(NamedTuple):
    """Asks for the sums of one problem at one point."""

    loss: Loss
    point: Floats
    smoothing: float


class Sums(NamedTuple):
    """Over rows, at the shares a of the smoothed loss. A pair is for a > 0 and for a < 0."""

    rows: Floats  # how many have a loss
    loss: Floats
    smoothed_loss: Floats
    bias: Floats  # the part of the duality gap that the smoothing causes
    gains: Floats  # a pair: of cost (a target - epsilon |a|)
    squares: Floats  # a pair: of cost a^2
    pulls: Floats  # a pair: A'(cost a)
    bent_pull: Floats  # the same over the rows where the loss is curved
    curvature: Floats  # the smoothed loss's Hessian; if wide, its diagonal


def add_sums(parts: Sequence[Sequence[Sums]]) -> list[Sums]:
    with np.errstate(over="ignore", invalid="ignore"):  # the driver refuses what is not finite
        return [Sums._make(map(sum, zip(*one, strict=True))) for one in zip(*parts, strict=True)]


def measure(design: Design, probes: Sequence[Probe], rows: Rows) -> list[Sums]:
    sparse = sp.issparse(rows.X)
    totals: list[list[Sums]] = []
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        for batch in [slice(None)] if sparse else row_batches(*rows.X.shape):
            some = rows.take(batch)
            X = some.X.astype(np.float64, copy=False)
            if design.centre is not None:
                X = (X.toarray() if sparse else X) - design.centre
            totals = [add_sums([*totals, [_sums(design, probe, X, some) for probe in probes]])]
    return totals[0]


def _sums(design: Design, probe: Probe, X: Matrix, rows: Rows) -> Sums:
    """Over the rows with a loss, as the others add nothing. `size` is |a|."""
    loss, point, smoothing = probe
    C, epsilon, squared = loss.objective.C, loss.objective.epsilon, loss.objective.squared
    weights, targets = loss.weights_and_targets(rows)
    targets = targets - design.level
    residuals = targets - (X @ point[:-1] + design.constant * point[-1])
    excess = loss.excess(residuals, targets)
    (active,) = ((excess >= 0) & (weights > 0)).nonzero()
    X, excess, weights, signs = X[active], excess[active], weights[active], residuals[active] > 0
    softness = 0.5 if squared else smoothing
    size = excess / softness if squared else np.minimum(excess / softness, 1)
    bent = np.full(len(active), True) if squared else size < 1
    multipliers = C * weights * size
    signed = np.where(signs, multipliers, -multipliers)
    shares = np.stack([signed * signs, signed * ~signs, signed * bent])
    pulls = np.column_stack([shares @ X, design.constant * shares.sum(axis=1)])
    sizes = np.abs(shares[:2])
    return Sums(
        rows=np.array(len(active)),
        loss=np.array(loss.total(weights, excess)),
        smoothed_loss=multipliers @ (excess - softness * size / 2),
        bias=np.array(0.0) if squared else C * weights @ (excess * (1 - size)),
        gains=shares[:2] @ targets[active] - epsilon * sizes.sum(axis=1),
        squares=sizes @ size,
        pulls=pulls[:2],
        bent_pull=pulls[2],
        curvature=_gram(X if squared else X[bent], design.constant, C / softness * weights[bent]),
    )


def _gram(X: Matrix, constant: float, weights: Floats) -> Floats:
    """A' diag(weights) A, where A is X with a constant column; if wide, only the diagonal."""
    corner = constant * constant * weights.sum()
    if X.shape[1] > WIDEST_HESSIAN:
        return np.append(weights @ (X * X), corner)
    scaled = X * np.sqrt(weights)[:, None]
    square, edge = scaled.T @ scaled, constant * (weights @ X)
    square = square.toarray() if sp.issparse(square) else square
    return np.block([[square, edge[:, None]], [edge, corner]])
