"""Finds the columns, such as timestamps, whose values lie far from zero beside their spread."""

import numpy as np
import scipy.sparse as sp

from widemargin._types import Matrix

SAMPLE_ROWS = 15
# An offset of this many spreads costs a linear model about as many times its usual rounding.
FAR = 30


def far_origin(X: Matrix) -> Matrix | None:
    """One row, sparse if X is: the middle of each far column, and else 0. None if none is far."""
    sample = X[:: -(-X.shape[0] // SAMPLE_ROWS)]
    if sp.issparse(X):
        columns, places = np.unique(sample.indices, return_inverse=True)
        sample = sp.csr_array((sample.data, places, sample.indptr), (sample.shape[0], len(columns)))
        sample = sample.toarray()
    ordered = np.sort(sample.astype(np.float64), axis=0)
    quarter = len(ordered) // 4  # so that neither outliers nor rows without weight count
    middle = ordered[len(ordered) // 2]
    far = np.abs(middle) / (2 * FAR) > ordered[-1 - quarter] / 2 - ordered[quarter] / 2
    # A column that is mostly one small value, as a scaled indicator is, has no offset to speak of.
    far &= np.abs(middle) / (2 * FAR) > np.minimum(ordered[-1] / 2 - ordered[0] / 2, 1)
    if not far.any():
        return None
    if sp.issparse(X):
        return sp.csr_array((middle[far], columns[far], [0, far.sum()]), (1, X.shape[1]))
    return np.where(far, middle, 0)[None]
