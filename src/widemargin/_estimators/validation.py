"""Checks of X. The caller's arrays are never written to."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.utils.validation import validate_data

from widemargin._common.context import Context
from widemargin._common.devices import on_host
from widemargin._common.rows import row_count
from widemargin._common.sparse import canonical_csr
from widemargin._common.types import Data, Matrix
from widemargin._core import largest_size
from widemargin._kernel.given import check_gram
from widemargin._kernel.kernels import check_domain

# Up to this many values, scikit-learn's checks take longer than a fit or a prediction can.
SMALL_ARRAY = 1 << 16
FLOATS = (np.float64, np.float32)


def check_matrix(estimator: Any, X: Data, *, reset: bool, finite: bool = True) -> Matrix:
    """X as the core takes it. `reset` records its width and names; otherwise they must match.

    `finite=False` is for a caller that finds bad values and bad sparse indices by itself. X then
    keeps its memory order, and its indices may be unsorted.
    """
    X = on_host(X)
    ready = is_small_and_plain(X, 2, FLOATS) if finite else _is_plain_matrix(X)
    if ready and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == getattr(estimator, "n_features_in_", None):
            return np.ascontiguousarray(X) if finite else X
    return validate_data(
        estimator,
        canonical_csr(X) if sp.issparse(X) else X,
        reset=reset,
        accept_sparse="csr",
        dtype=list(FLOATS),
        order="C" if finite else None,
        ensure_all_finite=finite,
    )


def _is_plain_matrix(X: Any) -> bool:
    if type(X) in (sp.csr_matrix, sp.csr_array):
        if X.indices.dtype != np.int32 or X.data.size != X.indptr[-1]:
            return False
    elif type(X) is not np.ndarray:
        return False
    return X.dtype in FLOATS and len(X.shape) == 2 and 0 not in X.shape


def is_small_and_plain(array: Any, dimensions: int, dtypes: tuple[type, ...]) -> bool:
    return (
        type(array) is np.ndarray
        and array.dtype in dtypes
        and array.ndim == dimensions
        and 0 < array.size <= SMALL_ARRAY
        and largest_size(array) < np.inf
    )


def check_kernel_input(estimator: Any, name: str, X: Data, *, reset: bool) -> Data:
    if name == "callable":
        return _check_objects(estimator, X, reset=reset)
    if name == "precomputed" and sp.issparse(X):
        raise ValueError("Sparse precomputed kernels are not supported: pass X.toarray().")
    if name == "precomputed" and reset:
        return _check_gram(estimator, X)
    X = check_matrix(estimator, X, reset=reset)
    check_domain(name, X)
    return X


def _check_gram(estimator: Any, X: Data) -> Matrix:
    """With one pass and, as a symmetric matrix is its own transpose, no copy in either order."""
    K = check_matrix(estimator, X, reset=True, finite=False)
    K = np.ascontiguousarray(K.T if K.flags.f_contiguous and len(K) == len(K.T) else K)
    if not check_gram(K, Context.start(estimator.n_jobs)):
        check_matrix(estimator, X, reset=True)  # names the bad value
    return K


def _check_objects(estimator: Any, X: Data, *, reset: bool) -> Data:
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


def public_csr(values: Any) -> Matrix:
    """CSR of the class that scikit-learn's own estimators give."""
    arrays = get_config().get("sparse_interface") == "sparray"
    return sp.csr_array(values) if arrays else sp.csr_matrix(values)
