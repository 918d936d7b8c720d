"""What LIBSVM's tools compute from predictions: measures of fit, and two probability models."""

import warnings

import numpy as np

from widemargin._common.types import Floats
from widemargin._kernel.imported import DENSITY_MARKS

# For a regressor's noise: the folds, and how many deviations make an outlier.
NOISE_FOLDS, OUTLIER_DEVIATIONS = 5, 5
# For one class, marks cut the training rows' scores into tenths. This many lie on each side of 0.
SIDE = DENSITY_MARKS // 2
# Of a normal row, by the number of marks that its score has reached.
PROBABILITIES = np.array([0.001, *np.arange(1, DENSITY_MARKS) / DENSITY_MARKS, 0.999])


class Tally:
    """Sums over blocks of rows."""

    def __init__(self) -> None:
        self.rows = self.right = 0
        self._origin = np.zeros((2, 1))  # the first row: sums about zero would cancel
        self._sums = np.zeros(6)

    @np.errstate(all="ignore")
    def add(self, predictions: Floats, targets: Floats) -> None:
        if self.rows == 0:
            self._origin[:, 0] = predictions[0], targets[0]
        p, t = np.array([predictions, targets]) - self._origin
        self._sums += np.sum([p, t, p * p, t * t, p * t, (predictions - targets) ** 2], axis=1)
        self.rows += len(targets)
        self.right += int(np.count_nonzero(predictions == targets))

    def accuracy(self) -> str:
        return f"Accuracy = {self.right / self.rows * 100:g}%"

    @np.errstate(all="ignore")  # constant values have no correlation
    def regression(self) -> list[str]:
        p, t, pp, tt, pt, error = self._sums / self.rows
        squared = (pt - p * t) ** 2 / ((pp - p * p) * (tt - t * t))
        return [f"Mean squared error = {error:g}", f"Squared correlation coefficient = {squared:g}"]


def noise_scale(errors: Floats) -> float:
    """The errors' mean size. A Laplace distribution of scale s has the deviation s sqrt(2)."""
    sizes = np.abs(errors)
    return float(sizes[sizes <= OUTLIER_DEVIATIONS * np.sqrt(2) * sizes.mean()].mean())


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
