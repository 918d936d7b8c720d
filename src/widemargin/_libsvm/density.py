"""LIBSVM's probabilities for one class: marks that cut the training rows' scores into tenths."""

import warnings

import numpy as np

from widemargin._common.types import Floats
from widemargin._kernel.imported import DENSITY_MARKS

SIDE = DENSITY_MARKS // 2  # the marks below zero, and those above
# Of a normal row, by the number of marks that its score has reached.
PROBABILITIES = np.array([0.001, *np.arange(1, DENSITY_MARKS) / DENSITY_MARKS, 0.999])


def density_marks(scores: Floats) -> Floats | None:
    """The middles between zero and the quintiles of each side; None if a side has too few rows."""
    below, above = np.sort(scores[scores < 0]), np.sort(scores[scores >= 0])
    if min(len(below), len(above)) < SIDE:
        warnings.warn(f"-b 1 is ignored: it needs {SIDE} rows on each side", stacklevel=1)
        return None
    steps = np.arange(SIDE)
    edges = np.r_[below[steps * len(below) // SIDE], 0, above[(steps + 1) * len(above) // SIDE - 1]]
    marks: Floats = (edges[:-1] + edges[1:]) / 2
    return marks


def normal_and_outlier(marks: Floats, scores: Floats) -> Floats:
    """Each row's two probabilities."""
    normal = PROBABILITIES[np.searchsorted(marks, scores, "right")]
    return np.column_stack([normal, 1 - normal])
