"""What LIBSVM's tools say of predictions."""

import numpy as np

from widemargin._common.types import Floats


def regression_measures(predictions: Floats, targets: Floats) -> dict[str, float]:
    with np.errstate(all="ignore"):  # constant values have no correlation
        left, right = predictions - predictions.mean(), targets - targets.mean()
        correlation = np.sum(left * right) ** 2 / (np.sum(left**2) * np.sum(right**2))
        error = np.mean((predictions - targets) ** 2)
    return {"Mean squared error": float(error), "Squared correlation coefficient": correlation}
