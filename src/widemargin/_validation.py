"""Checks of X, y and weights. The caller's arrays are never written to."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from widemargin._sparse import canonical_csr
from widemargin._types import Data, Floats, Ints, Labels, Matrix

# Up to this many values, scikit-learn's checks take longer than a fit or a prediction can.
SMALL_ARRAY = 1 << 16
FLOATS = (np.float64, np.float32)


def check_matrix(estimator: Any, X: Data, *, reset: bool, accept_sparse: bool = True) -> Matrix:
    """X as the core takes it. `reset` records its width and names; otherwise they must match."""
    if _is_small_and_plain(X, 2, FLOATS) and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == getattr(estimator, "n_features_in_", None):
            return np.ascontiguousarray(X)
    return validate_data(
        estimator,
        canonical_csr(X) if sp.issparse(X) else X,
        reset=reset,
        accept_sparse="csr" if accept_sparse else False,
        dtype=list(FLOATS),
        order="C",
    )


def _is_small_and_plain(array: Any, dimensions: int, dtypes: tuple[type, ...]) -> bool:
    return (
        type(array) is np.ndarray
        and array.dtype in dtypes
        and array.ndim == dimensions
        and 0 < array.size <= SMALL_ARRAY
        and bool(np.isfinite(array).all())
    )


def check_objects(estimator: Any, X: Data, *, reset: bool) -> Data:
    """X for a callable kernel, which alone knows what a valid row is."""
    if isinstance(X, str | bytes) or not (hasattr(X, "shape") or hasattr(X, "__len__")):
        raise ValueError(f"X must be a sequence of rows, not {type(X).__name__}.")
    if sp.issparse(X):
        X = canonical_csr(X)
    if len(getattr(X, "shape", ())) == 2:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    elif not hasattr(X, "shape"):
        X = np.array(X) if _is_table_of_numbers(X) else list(X)
    if row_count(X) == 0:
        raise ValueError("X has no rows.")
    return X


def _is_table_of_numbers(rows: Any) -> bool:
    def is_numeric(row: Any) -> bool:
        return isinstance(row, list | np.ndarray) and all(
            isinstance(value, int | float | np.number) for value in row
        )

    return all(map(is_numeric, rows)) and len({len(row) for row in rows}) == 1


def row_count(X: Data) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def check_labels(estimator: Any, y: ArrayLike | None) -> tuple[Labels, Ints]:
    """The sorted classes, and each row's index among them. Call it before the check of X."""
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biu"):
        y = validate_data(estimator, y=y)
        try:
            check_classification_targets(y)
        except TypeError as error:
            raise ValueError(f"y has missing labels, or labels of mixed types: {error}") from None
    classes = np.unique(y)
    return classes, np.searchsorted(classes, y)


def check_targets(estimator: Any, y: ArrayLike | None) -> Floats:
    """Regression targets. Call it before the check of X."""
    if _is_small_and_plain(y, 1, (*FLOATS, np.int64)):
        return np.asarray(y, np.float64)
    y = validate_data(estimator, y=y, y_numeric=True)
    targets: Floats = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    return targets


def check_weights(sample_weight: ArrayLike | None, X: Data, y: Any = None) -> Floats:
    """One finite, non-negative weight a row. Also checks that `y` has one value a row."""
    rows = row_count(X)
    if y is not None and len(y) != rows:
        check_consistent_length(X, y)
    if sample_weight is None:
        return np.ones(rows)
    weights: Floats = check_array(
        np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        input_name="sample_weight",
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows} rows.")
    if (weights < 0).any():
        raise ValueError(f"sample_weight must not be negative, but it holds {weights.min():g}.")
    if not weights.any():
        raise ValueError("All sample weights are zero; at least one must be positive.")
    with np.errstate(over="ignore"):
        if not np.isfinite(weights.sum()):
            raise ValueError("sample_weight is too large: its sum overflows float64.")
    return weights


def class_weights(class_weight: Any, classes: Labels, labels: Ints, weights: Floats) -> Floats:
    """The factor for each class. At least two classes must be left with some weight."""
    totals = np.bincount(labels, weights, len(classes))
    factors = np.ones(len(classes))
    if class_weight == "balanced":
        np.divide(totals.sum() / np.count_nonzero(totals), totals, out=factors, where=totals > 0)
    elif class_weight is not None:
        factors = _listed_weights(class_weight, classes)
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError(f"class_weight must be finite and not negative: got {class_weight}.")
    weighted = classes[totals * factors > 0]
    if len(weighted) < 2:
        found = f"only one class, {weighted[0]}," if len(weighted) else "no class"
        raise ValueError(f"y has {found} with positive weight; a classifier needs at least two.")
    return factors


def _listed_weights(class_weight: dict[Any, float], classes: Labels) -> Floats:
    """A fold may lack a listed class. But if a class is unlisted too, a key is likely mistyped."""
    unlisted = [label for label in classes if label not in class_weight]
    if unlisted and len(classes) - len(unlisted) < len(class_weight):
        raise ValueError(
            f"The classes, {np.array(unlisted).tolist()}, are not in class_weight, whose keys "
            f"{list(class_weight)} include one that is no class of y."
        )
    return np.array([class_weight.get(label, 1.0) for label in classes], np.float64)
