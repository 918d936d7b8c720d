"""Checks of X. The caller's arrays are never written to."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.utils.validation import assert_all_finite, validate_data

from widemargin import _core
from widemargin._common.context import Context
from widemargin._common.devices import on_host
from widemargin._common.rows import SMALL_ARRAY, row_count
from widemargin._common.sparse import canonical_csr, is_sparse, stored_values
from widemargin._common.types import Data, Matrix
from widemargin._estimators.plain import FLOATS, plain_matrix
from widemargin._kernel.given import check_gram
from widemargin._kernel.kernels import check_domain


def check_matrix(
    estimator: Any, X: Data, *, reset: bool, finite: bool = True, for_slices: bool = False
) -> Matrix:
    """X as the core takes it. `reset` records its width and names; otherwise they must match.

    `finite=False` is for a caller that finds bad values and bad sparse indices by itself. X then
    keeps its memory order, and its indices may be unsorted. `for_slices` leaves very wide rows in
    Fortran order.
    """
    X = on_host(X)
    if (rows := plain_matrix(estimator, X, reset=reset, canonical=finite)) is None:
        X = canonical_csr(X) if sp.issparse(X) else X
        rows = validate_data(
            estimator, X, reset=reset, accept_sparse="csr", dtype=FLOATS, ensure_all_finite=False
        )
    if not finite:
        return rows
    context = Context.start(getattr(estimator, "n_jobs", None)) if rows.size > SMALL_ARRAY else None
    by_columns = for_slices and _core.is_read_by_columns(rows)
    if not (by_columns or is_sparse(rows) or rows.flags.c_contiguous):
        rows = _core.copy_rows(rows, np.arange(len(rows)), rows.dtype, context or Context.start(1))
    if not _core.are_finite(rows.T if by_columns else stored_values(rows), context):
        assert_all_finite(rows, estimator_name=type(estimator).__name__, input_name="X")
    return rows


def check_kernel_input(estimator: Any, name: str, X: Data, *, reset: bool) -> Data:
    if name == "callable":
        return _check_objects(estimator, X, reset=reset)
    if name == "precomputed" and sp.issparse(X):
        raise ValueError("Sparse precomputed kernels are not supported: pass X.toarray().")
    if name == "precomputed" and reset:
        return _check_gram(estimator, X)
    # A time limit may rule out slices, and a checkpoint knows X by its bytes.
    for_slices = reset and estimator.max_time is None and not estimator.warm_start
    X = check_matrix(estimator, X, reset=reset, for_slices=for_slices)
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
