"""Sparse matrices in the form that the core takes."""

from typing import Any, NamedTuple

import numpy as np
import scipy  # loads scipy.sparse on first use, as that takes longer than a small fit

from widemargin._common.types import Floats, Ints, Matrix

# The core keeps arrays as long as a row. Beyond this width, that may dwarf the data itself.
WIDEST_DIRECT = 1 << 20
# The core treats data as wide if its columns exceed this many plus four times a row's entries.
NARROW_COLUMNS = 256


class Csr(NamedTuple):
    """The bare parts of canonical CSR, which cost nothing to put together."""

    data: Floats
    indices: Ints
    indptr: Ints
    shape: tuple[int, int]

    @classmethod
    def of_entries(cls, data: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> "Csr":
        """From distinct entries, in any order."""
        order = np.argsort(rows * np.int64(shape[1]) + columns, kind="stable")
        indptr = np.searchsorted(rows[order], np.arange(shape[0] + 1))
        return cls(data[order], columns[order], indptr, shape)

    @classmethod
    def of(cls, matrix: Matrix) -> "Csr":
        return cls(matrix.data, matrix.indices, matrix.indptr, matrix.shape)

    @classmethod
    def identity(cls, size: int) -> "Csr":
        return cls(np.ones(size), np.arange(size), np.arange(size + 1), (size, size))

    @property
    def rows(self) -> Ints:
        """Each entry's row."""
        return np.repeat(np.arange(self.shape[0]), np.diff(self.indptr))

    def to_scipy(self) -> Matrix:
        return scipy.sparse.csr_array((self.data, self.indices, self.indptr), self.shape)


def is_sparse(X: Any) -> bool:
    return not isinstance(X, np.ndarray) and bool(scipy.sparse.issparse(X))


def dense(X: Any) -> Any:
    return X.toarray() if is_sparse(X) else X


def stored_values(X: Matrix) -> Floats:
    values: Floats = X.data if is_sparse(X) else X
    return values


def canonical_csr(X: Any) -> Matrix:
    """Float64 CSR with sorted, distinct columns. It shares X's arrays unless they must change."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D sparse matrix, but got shape {X.shape}.")
    if X.format == "csc":  # its conversion trusts the indices
        type(X)((X.data, X.indices, X.indptr), shape=X.shape).check_format(full_check=True)
    X = X.tocsr()
    fresh = type(X)((X.data, X.indices, X.indptr), shape=X.shape)  # X's own flags may be stale
    fresh.check_format(full_check=True)
    if not fresh.has_canonical_format:
        fresh = fresh.copy()
        fresh.sum_duplicates()
    return fresh if fresh.dtype.kind == "c" else fresh.astype(np.float64, copy=False)


def with_width(X: Matrix, width: int) -> Matrix:
    """X cut to `width` columns, or filled up with zeros."""
    if X.shape[1] >= width:
        return X if X.shape[1] == width else X[:, :width]
    X = scipy.sparse.csr_array(X)
    return scipy.sparse.csr_array((X.data, X.indices, X.indptr), (X.shape[0], width))


def squares_beyond(X: Matrix, width: int) -> Floats:
    """Each row's squared length in the columns that `with_width` cuts off."""
    rest = scipy.sparse.coo_array(X[:, width:], dtype=np.float64)
    with np.errstate(over="ignore"):
        squares = np.bincount(rest.row, np.square(rest.data), X.shape[0])
    return np.minimum(squares, np.finfo(np.float64).max ** 0.5)  # far enough, and safe to multiply


class UsedColumns:
    """Renumbers the columns of a hugely wide matrix, such as hashed features, without gaps."""

    def __init__(self, X: Matrix) -> None:
        self.original_width = X.shape[1]
        self.columns = np.unique(X.indices, return_counts=True)[0]  # by a sort, not a hash table
        longest = int(np.diff(X.indptr).max(initial=0))
        self.width = len(self.columns) + 4 * longest + NARROW_COLUMNS + 1

    @classmethod
    def if_needed(cls, X: Any) -> "UsedColumns | None":
        return cls(X) if is_sparse(X) and X.shape[1] > max(WIDEST_DIRECT, X.nnz) else None

    def compact(self, X: Matrix) -> Matrix:
        """Columns that were not in use follow the others, numbered afresh in each row."""
        X = scipy.sparse.csr_array(X)
        place_in_row = np.arange(X.nnz) - np.repeat(X.indptr[:-1], np.diff(X.indptr))
        place = np.searchsorted(self.columns, X.indices)
        in_use = np.searchsorted(self.columns, X.indices, "right") > place
        indices = np.where(in_use, place, len(self.columns) + place_in_row)
        width = max(self.width, int(indices.max(initial=0)) + 1)
        return scipy.sparse.csr_array(
            (X.data, indices, X.indptr), (X.shape[0], width)
        ).sorted_indices()

    def expand(self, X: Matrix) -> Matrix:
        parts = X.data, self.columns[X.indices], X.indptr
        return scipy.sparse.csr_array(parts, (X.shape[0], self.original_width))
