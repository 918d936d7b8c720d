"""The weights w of a model under the linear kernel."""

import numpy as np
import scipy

from widemargin._common.sparse import Csr, UsedColumns, is_sparse
from widemargin._common.types import Matrix


def weights_of(coefficients: Csr, vectors: Matrix) -> Matrix:
    """coefficients @ vectors; sparse if the vectors are."""
    if columns := UsedColumns.if_needed(vectors):
        return columns.expand(_product(coefficients, columns.compact(vectors)))
    return _product(coefficients, vectors)


def with_known_weights(known: Csr, coefficients: Csr, vectors: Matrix) -> Matrix:
    """The rows of `known` that have entries, and `weights_of` for the other problems."""
    rows = coefficients.rows
    left = (np.diff(known.indptr) == 0)[rows]
    entries = coefficients.data[left], rows[left], coefficients.indices[left]
    return known.to_scipy() + weights_of(Csr.of_entries(*entries, coefficients.shape), vectors)


def _product(coefficients: Csr, vectors: Matrix) -> Matrix:
    matrix = coefficients.to_scipy()
    balanced = (np.abs(matrix.sum(axis=1)) <= 1e-9 * abs(matrix).sum(axis=1)).all()
    if balanced and vectors.shape[0] > 0:
        vectors = _without_offset(vectors)
    if is_sparse(vectors):
        return (matrix @ scipy.sparse.csr_array(vectors)).sorted_indices()
    return matrix @ vectors


def _without_offset(vectors: Matrix) -> Matrix:
    """Subtracts the first row in the columns that have no zeros.

    Coefficients that sum to zero give the same w either way, but their sum is only zero up to
    rounding, which a large offset would magnify.
    """
    if not is_sparse(vectors):
        return vectors - np.where(vectors.all(axis=0), vectors[0], 0)
    counts = np.bincount(vectors.indices[vectors.data != 0], minlength=vectors.shape[1])
    offset = np.where(counts == vectors.shape[0], vectors[:1].toarray()[0], 0)
    return Csr.of(vectors)._replace(data=vectors.data - offset[vectors.indices]).to_scipy()
