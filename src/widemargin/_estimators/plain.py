"""The usual forms of X and y, without scikit-learn's checks, which take longer than a small fit.

Each function gives what those checks would, or None where they must have their say.
"""

import sys
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin._common.types import Floats, Ints, Labels, Matrix
from widemargin._core import are_finite, encode_labels, is_canonical

FLOATS = [np.dtype(np.float64), np.dtype(np.float32)]


def plain_matrix(estimator: Any, X: Any, *, reset: bool, canonical: bool) -> Matrix | None:
    """`reset` records the width and names of X; otherwise they must match.

    `canonical=False` is for a caller that checks the indices of CSR by itself.
    """
    rows, names = (X, None) if type(X) is np.ndarray else _rows_and_names(X, canonical=canonical)
    if rows is None or not _is_numeric(rows.dtype) or rows.ndim != 2 or 0 in rows.shape:
        return None
    if reset:
        estimator.n_features_in_ = rows.shape[1]
        if names is not None:
            estimator.feature_names_in_ = np.array(names, object)
    known = getattr(estimator, "feature_names_in_", None)
    seen = getattr(estimator, "n_features_in_", None), None if known is None else list(known)
    if seen != (rows.shape[1], names):
        return None
    return rows if rows.dtype in FLOATS else rows.astype(np.float64)


def plain_numbers(y: Any) -> Floats | None:
    """A vector of finite ones."""
    y = _vector(y)
    is_plain = y is not None and y.dtype.kind in "iuf" and are_finite(y)
    return np.asarray(y, np.float64) if is_plain else None


def plain_labels(y: Any) -> tuple[Labels, Ints] | None:
    """The sorted classes, and each row's index among them."""
    if (y := _vector(y)) is None:
        return None
    classes, indices = encode_labels(y)
    floats = classes.tolist() if y.dtype.kind == "f" else []
    is_whole = all(x.is_integer() and abs(x) < 2**53 for x in floats)
    # With more classes, scikit-learn warns that y may be a quantity.
    return (classes, indices) if is_whole and 2 * len(classes) <= len(y) else None


def _rows_and_names(X: Any, *, canonical: bool) -> tuple[Any, list[str] | None]:
    if type(X) in (sp.csr_matrix, sp.csr_array):
        if X.dtype == np.int64:  # word counts
            X = type(X)((X.data.astype(np.float64), X.indices, X.indptr), X.shape)
        is_usual = X.dtype in FLOATS and X.indices.dtype == np.int32 and X.data.size == X.indptr[-1]
        if is_usual and (not canonical or (X.dtype == np.float64 and is_canonical(X))):
            return X, None
    elif type(X) is list:
        rows = np.array(X)
        if _is_numeric(rows.dtype):
            return rows.astype(np.float64, copy=False), None
    elif _is_pandas(X, "DataFrame") and X.columns.is_unique:
        names, dtypes = X.columns.tolist(), set(X.dtypes.tolist())
        kinds = set(map(type, names))
        if kinds in ({str}, {int}) and all(map(_is_numeric, dtypes)):
            common = np.result_type(*dtypes)
            rows = X.to_numpy(common if common in FLOATS else np.float64)
            return rows, names if str in kinds else None
    return None, None


def _vector(y: Any) -> Any:
    """Of numbers or of strings."""
    if type(y) is list or _is_pandas(y, "Series"):
        given, y = y, np.asarray(y)
        if type(given) is not list and given.dtype != y.dtype and y.dtype != object:
            return None  # one of pandas' own kinds of number
    if type(y) is not np.ndarray or y.ndim != 1 or len(y) == 0:
        return None
    is_text = y.dtype == object and set(map(type, y.tolist())) == {str}
    return y if is_text or y.dtype.kind in "biufU" else None


def _is_pandas(data: Any, kind: str) -> bool:
    return type(data) is getattr(sys.modules.get("pandas"), kind, None)


def _is_numeric(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"
