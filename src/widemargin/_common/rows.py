"""Counting, taking, batching and ranking the rows of any X."""

import numpy as np

from widemargin._common.types import Data, Floats, Ints

# Keeps a batch's temporaries near 16 MB.
BATCH_VALUES = 1 << 21
# A pass over fewer values is not worth a team of threads.
SMALL_ARRAY = 1 << 16


def row_count(X: Data) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Data, rows: Ints | slice) -> Data:
    """Besides matrices, a callable kernel's X may be a list, a frame or an Arrow table."""
    if type(X) is np.ndarray and X.flags.c_contiguous and not isinstance(rows, slice):
        return X.take(rows, axis=0)  # several times as fast as indexing
    if isinstance(X, list) and not isinstance(rows, slice):
        return [X[row] for row in rows]
    if hasattr(X, "num_rows"):
        return X.take(np.arange(len(X))[rows])
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def row_batches(rows: int, values_a_row: int) -> list[slice]:
    step = max(BATCH_VALUES // max(values_a_row, 1), 1)
    return [slice(first, min(first + step, rows)) for first in range(0, max(rows, 1), step)]


def ranks_by_class(labels: Ints, keys: Ints | Floats) -> Ints:
    """Each row's place among those of its class, by rising keys."""
    order, ranks = np.lexsort([keys, labels]), np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return ranks
