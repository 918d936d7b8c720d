"""The size and spread of the features that reach the machine."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, is_classifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils.multiclass import type_of_target

from widemargin._common.rows import row_count
from widemargin._common.sparse import dense
from widemargin._common.types import Data, Floats, Ints, Matrix
from widemargin._estimators.targets import check_weights
from widemargin._estimators.validation import check_matrix
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.local import core_data
from widemargin._search.folds import Rows

# Features this many times narrower than another add under 1% to a squared distance.
UNEVEN = 10
# The share of features that may be all but constant, as the corners of images are.
NEGLIGIBLE_SHARE = 0.1


class Scales(NamedTuple):
    features: int
    width: float  # the values that a row stores
    variance: float  # summed over the features: half the mean squared distance between rows
    mean_weight: float
    unevenness: float  # how many times wider the widest feature is than the narrow ones

    @property
    def needs_scaling(self) -> bool:
        return self.unevenness > UNEVEN


def as_matrix(X: Data) -> Matrix:
    """X as the core takes it."""
    return check_matrix(BaseEstimator(), X, reset=True)


def class_indices(estimator: Any, y: Any) -> Ints:
    """Each row's class; 0 throughout unless y is one column of labels."""
    with suppress(TypeError, ValueError):  # the fits will say what is wrong
        if is_classifier(estimator) and type_of_target(y) in ("binary", "multiclass"):
            return np.unique(np.ravel(y), return_inverse=True)[1]
    return np.zeros(row_count(y), np.intp)


def measure(training: Rows) -> Scales:
    X = as_matrix(training.X)
    weights = check_weights(training.weights, X)
    if not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    used, uneven = core_data(X, Kernel("linear")), weights if np.ptp(weights) else None
    lows, highs = dense(used.min(axis=0)).ravel(), dense(used.max(axis=0)).ravel()
    with np.errstate(all="ignore"):  # the fits will say if the values overflow
        variances = StandardScaler(with_mean=False).fit(used, None, uneven).var_ * (highs > lows)
        # Min-max scaling evens out the ranges, and standardising the deviations: either will do.
        unevenness = min(_unevenness(highs - lows), _unevenness(np.sqrt(variances)))
    if sp.issparse(X) and lows.min() >= -1 and highs.max() <= 1:
        unevenness = 1.0  # such as TF-IDF, where a rare word is meant to weigh little
    return Scales(X.shape[1], X.size / X.shape[0], variances.sum(), weights.mean(), unevenness)


def _unevenness(widths: Floats) -> float:
    widths = widths[widths > 0]
    if len(widths) == 0:
        return 1.0
    return float(widths.max() / np.quantile(widths, NEGLIGIBLE_SHARE, method="lower"))
