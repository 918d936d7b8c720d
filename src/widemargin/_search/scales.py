"""The size and spread of the features that reach the machine."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from widemargin._common.sparse import UsedColumns, canonical_csr
from widemargin._common.types import Data, Floats, Matrix
from widemargin._estimators.targets import check_weights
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
    if not sp.issparse(X):
        return check_array(X, dtype=[np.float64, np.float32], order="C", input_name="X")
    return check_array(canonical_csr(X), accept_sparse="csr", input_name="X")


def width_of(X: Matrix) -> float:
    return float(X.size / X.shape[0])


def without_unused_columns(X: Matrix) -> Matrix:
    columns = UsedColumns.if_needed(X)
    return columns.compact(X) if columns else X


def measure(training: Rows) -> Scales:
    X = as_matrix(training.X)
    weights = check_weights(training.weights, X)
    if not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    with np.errstate(over="ignore", invalid="ignore"):  # the fits will say so
        variances, lows, highs = _by_column(without_unused_columns(X), weights / weights.sum())
        # Min-max scaling evens out the ranges, and standardising the deviations: either will do.
        unevenness = min(_unevenness(highs - lows), _unevenness(np.sqrt(variances)))
    if sp.issparse(X) and lows.min() >= -1 and highs.max() <= 1:
        unevenness = 1.0  # such as TF-IDF, where a rare word is meant to weigh little
    return Scales(
        X.shape[1], width_of(X), float(variances.sum()), float(weights.mean()), unevenness
    )


def _by_column(X: Matrix, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """The variance, least value and greatest value."""
    if sp.issparse(X):
        lows, highs = min_max_axis(X, axis=0)
        variances = mean_variance_axis(X, axis=0, weights=shares)[1]
    else:
        lows, highs = X.min(axis=0), X.max(axis=0)
        centred = X - shares @ X
        variances = np.einsum("i,ij,ij->j", shares, centred, centred)
    return np.where(highs > lows, variances, 0), lows, highs


def _unevenness(widths: Floats) -> float:
    widths = widths[widths > 0]
    if len(widths) == 0:
        return 1.0
    return float(widths.max() / np.quantile(widths, NEGLIGIBLE_SHARE, method="lower"))
