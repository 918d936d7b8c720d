"""Platt scaling: P(positive | f) = 1 / (1 + exp(A f + B)), fitted on cross-validated scores."""

from typing import Any

import numpy as np
import scipy

from widemargin._common.types import Floats, Ints, Seed

FOLDS = 5
NEVER_HELD_OUT = -1
# A is at most minus this, over the scores' spread: a higher score always means a likelier class.
LEAST_SLOPE = 1e-3
NEWTON_STEPS = 100


def assign_folds(
    labels: Ints, weights: Floats, random_state: Seed, count: int = FOLDS, least_rows: int = FOLDS
) -> Ints:
    """Stratified folds of the rows with weight.

    A class of fewer than `least_rows` is never held out: the loss of one row would bias the model
    against it so far as to invert the sigmoid.
    """
    rows = np.flatnonzero(weights)
    generator: Any = random_state
    if not isinstance(generator, np.random.RandomState):
        generator = np.random if random_state is None else np.random.RandomState(generator)
    rows = rows[generator.permutation(len(rows))]
    rows = rows[np.bincount(labels[rows])[labels[rows]] >= least_rows]
    folds = np.full(len(labels), NEVER_HELD_OUT)
    folds[rows[np.argsort(labels[rows], kind="stable")]] = np.arange(len(rows)) % count
    return folds


def fit_sigmoid(scores: Floats, positive: np.ndarray, weights: Floats) -> tuple[float, float]:
    """Return A < 0 and B of greatest weighted likelihood.

    The targets are Platt's, (N + 1) / (N + 2) for N rows on a side, which keeps A finite.
    """
    above, below = np.count_nonzero(positive), np.count_nonzero(~positive)
    targets = np.where(positive, (above + 1) / (above + 2), 1 / (below + 2))
    weights = weights / weights.sum()
    centre = float(np.sum(weights * scores))
    spread = float(np.sqrt(np.sum(weights * (scores - centre) ** 2))) or 1.0
    standard = (scores - centre) / spread
    prior = float(np.sum(weights * targets))
    log_odds = float(np.log(prior / (1 - prior)))
    slope, offset = _newton(standard, targets, weights, log_odds)
    if slope < LEAST_SLOPE:
        return -LEAST_SLOPE / spread, -log_odds
    return -slope / spread, slope * centre / spread - offset


def _newton(x: Floats, targets: Floats, weights: Floats, offset: float) -> tuple[float, float]:
    """Logistic regression on x, by Newton's method with step halving. No BLAS, so no threads."""

    def loss(point: Floats) -> float:
        logit = point[0] * x + point[1]
        return float(np.sum(weights * ((1 - targets) * logit - scipy.special.log_expit(logit))))

    point = np.array([0.0, offset])
    current = loss(point)
    for _ in range(NEWTON_STEPS):
        p = scipy.special.expit(point[0] * x + point[1])
        residual, curvature = weights * (p - targets), weights * p * (1 - p)
        gradient = np.array([np.sum(residual * x), np.sum(residual)])
        cross = np.sum(curvature * x)
        hessian = np.array([[np.sum(curvature * x * x), cross], [cross, np.sum(curvature)]])
        step = np.linalg.solve(hessian + 1e-12 * np.eye(2), gradient)
        if np.sum(step * gradient) < 1e-14:
            break
        for _ in range(60):
            if (trial := loss(point - step)) < current:
                break
            step /= 2
        else:
            break
        point, current = point - step, trial
    return float(point[0]), float(point[1])
