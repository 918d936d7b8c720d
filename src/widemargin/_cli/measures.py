"""What LIBSVM's tools say of predictions."""

import numpy as np

from widemargin._common.types import Floats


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
