"""Checks of the kernels whose values the caller gives: a matrix, or a callable."""

from collections.abc import Callable

import numpy as np

from widemargin import _core
from widemargin._common.context import Context
from widemargin._common.rows import row_count, take_rows
from widemargin._common.types import Data, Floats, Ints, Matrix
from widemargin._kernel.kernels import Kernel

PROBED_ROWS = 8
# Relative to the values: more than rounding to float32 can explain.
ROUNDING = 1e-5
# A difference of this many times the noise is no chance, even in a block of a few dozen values.
NOISE_FACTOR = 3


def check_gram(K: Matrix, context: Context) -> bool:
    """Refuse a matrix that is no kernel's. False means that it may hold NaN or infinity."""
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"A precomputed kernel must be a square matrix, but X is {K.shape}.")
    finite, symmetric = _core.check_gram(K, context)
    if not symmetric:
        raise ValueError("A precomputed kernel must be symmetric; try (X + X.T) / 2.")
    return finite


def rows_of_one_call(kernel: Kernel, X: Data) -> Data | None:
    """A copy of X, if a callable gets all of it at once."""
    if kernel.function is None or row_count(X) > _core.MOST_ROWS_IN_ONE_CALL:
        return None
    return take_rows(X, np.arange(row_count(X)))


def block_function(kernel: Kernel, X: Data) -> Callable[[Ints, Ints], Floats]:
    """What the core calls for the values between two lists of rows."""
    if row_count(X) <= _core.MOST_ROWS_IN_ONE_CALL:
        return lambda _left, _right: kernel.call(X, X)
    _refuse_block_dependence(kernel, X)
    return lambda left, right: kernel.call(take_rows(X, left), take_rows(X, right))


def _refuse_block_dependence(kernel: Kernel, X: Data) -> None:
    """The same block in reverse order measures any noise."""

    def block(left: Ints, right: Ints) -> Floats:
        A = take_rows(X, left)
        return kernel.call(A, A if right is left else take_rows(X, right))

    def size(values: Floats) -> float:
        return float(np.abs(values).mean())

    columns = np.linspace(0, row_count(X) - 1, _core.MOST_ROWS_IN_ONE_CALL).astype(np.intp)
    rows, half = columns[:PROBED_ROWS], len(columns) // 2
    wide = block(rows, columns)
    noise = np.abs(block(rows[::-1], columns[::-1])[::-1, ::-1] - wide)
    for left, right in (rows[: PROBED_ROWS // 2], columns[:half]), (rows, rows):
        part = np.s_[: len(left), : len(right)]
        allowed = NOISE_FACTOR * size(noise[part]) + ROUNDING * size(wide[part])
        if size(block(left, right) - wide[part]) > allowed:
            raise ValueError(
                "The values of kernel(A, B) depend on the block: on which other rows are in A or "
                f"B. Beyond {len(columns):,} rows it is called a block at a time, so compute any "
                "statistic of the data beforehand, or use kernel='precomputed'."
            )


def needs_all_rows(kernel: Kernel, X: Data, support: Ints) -> bool:
    """Whether the values against the support vectors change if the rest of X is left out."""
    rows = take_rows(X, support[:PROBED_ROWS])
    expected = kernel.call(rows, X)[:, support]
    try:
        found = kernel.call(rows, take_rows(X, support))
    except Exception:  # as in estimating a covariance; a real fault shows in the other call
        return True
    return bool(np.abs(found - expected).max() > ROUNDING * np.abs(expected).max())
