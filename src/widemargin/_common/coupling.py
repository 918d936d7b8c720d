"""From decision values to class probabilities, by a calibration's sigmoids."""

import numpy as np
import scipy

from widemargin._common import pairs
from widemargin._common.calibration import Calibration
from widemargin._common.types import Floats

# Keeps the coupling's equations regular, and every log loss finite.
LEAST_PAIR_PROBABILITY = 1e-7
# Keeps the logarithm finite for every class that has weight.
LEAST_PROBABILITY = 1e-300


def couple_pairs(calibration: Calibration, scores: Floats) -> Floats:
    """For one-vs-one models. Several functions of two classes give each one's positive side."""
    slopes, offsets, present = calibration[:3]
    positive: Floats = scipy.special.expit(-(slopes * scores + offsets))
    np.clip(positive, LEAST_PAIR_PROBABILITY, 1 - LEAST_PAIR_PROBABILITY, out=positive)
    if len(present) == 2:
        return np.hstack([1 - positive, positive]) if len(slopes) == 1 else positive
    first, second = pairs.sides(len(present))
    probabilities = np.zeros((len(scores), len(present)))
    kept = present[first] & present[second]
    probabilities[:, present] = solve_coupling(positive[:, kept], int(present.sum()))
    return probabilities


def solve_coupling(first: Floats, classes: int) -> Floats:
    """The second method of Wu, Lin and Weng, JMLR 5 (2004), solved directly.

    With r[i, j] the probability of i against j, p minimises the sum of (r[j, i] p[i] - r[i, j]
    p[j])^2 = p'Qp, with sum(p) = 1. So p is proportional to (Q + 11')^-1 1.
    """
    upper, lower = np.triu_indices(classes, 1)
    r = np.zeros((len(first), classes, classes))
    r[:, upper, lower], r[:, lower, upper] = first, 1 - first
    system = 1 - r * r.transpose(0, 2, 1)
    system[:, np.arange(classes), np.arange(classes)] += np.square(r).sum(axis=1)
    p = np.linalg.solve(system, np.ones((len(first), classes, 1)))[:, :, 0]
    p = np.maximum(p, np.finfo(np.float64).eps)
    normalised: Floats = p / p.sum(axis=1, keepdims=True)
    return normalised


def normalise(calibration: Calibration, scores: Floats) -> Floats:
    """For one-vs-rest models. Several functions of two classes give each one's positive side."""
    slopes, offsets, present = calibration[:3]
    logits = -(slopes * scores + offsets)
    if len(present) == 2 and len(slopes) > 1:
        return np.asarray(np.maximum(scipy.special.expit(logits), LEAST_PROBABILITY))
    if len(present) == 2:
        logits = np.hstack([-logits, logits])
    logarithms = np.where(present, scipy.special.log_expit(logits), -np.inf)
    fractions = scipy.special.softmax(logarithms, axis=1)
    return np.asarray(np.maximum(fractions, LEAST_PROBABILITY * present))
