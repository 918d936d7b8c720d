"""``widemargin scale``."""

import sys
import warnings
from argparse import Namespace

import numpy as np
import scipy.sparse as sp
from sklearn.utils import gen_batches
from tqdm import tqdm

from widemargin._cli.data import about, check_output, read_rows
from widemargin._cli.ranges import Scaling, load_ranges, save_ranges
from widemargin._common.types import Floats, Ints, Matrix

# Written at a time: a few megabytes.
BATCH_VALUES = 1 << 17


def run(options: Namespace) -> None:
    _check(options)
    X, y, _ = read_rows(options.data_file)
    features, targets = _measure(X, options.lower, options.upper), None
    if options.restore_file:
        seen, (features, targets) = features.columns, load_ranges(options.restore_file)
        if len(unknown := np.setdiff1d(seen, features.columns)) > 0:
            warnings.warn(
                f"{options.restore_file} has no range for {len(unknown)} of the features in "
                f"{options.data_file} (first: index {unknown[0] + 1}), so they are left out",
                stacklevel=1,
            )
    if targets is None and options.target_limits:
        lower, upper = options.target_limits
        targets = Scaling.of_targets(lower, upper, y.min(), y.max())

    with about(options.data_file):  # all that can fail comes before any output
        stored = _select(X, features.columns)
        stored.data = features.apply(stored.data, stored.indices)
        zeros = features.apply(np.zeros(len(features.columns)), slice(None))
        y = y if targets is None else targets.apply(y, 0)
    if options.save_file:
        save_ranges(options.save_file, features, targets)
    if (written := _write(stored, zeros, features.columns + 1, y)) > X.nnz:
        advice = "-l 0 keeps zeros at zero, if no value is negative"
        warnings.warn(f"the {X.nnz} stored values became {written}; {advice}", stacklevel=1)


def _check(options: Namespace) -> None:
    if options.lower >= options.upper:
        raise ValueError("the lower limit (-l) must be below the upper (-u)")
    if options.target_limits and options.target_limits[0] >= options.target_limits[1]:
        raise ValueError("the lower limit of -y must be below the upper")
    if options.save_file and options.restore_file:
        raise ValueError("-s and -r cannot be used together")
    if options.save_file:
        check_output(options.save_file, options.data_file)


def _select(X: Matrix, columns: Ints) -> Matrix:
    """X[:, columns], with its explicit zeros, and no array as long as the largest index."""
    kept = np.isin(X.indices, columns)
    starts = np.concatenate([[0], kept.cumsum()])[X.indptr]
    parts = X.data[kept], np.searchsorted(columns, X.indices[kept]), starts
    return sp.csr_array(parts, (X.shape[0], len(columns)))


def _measure(X: Matrix, lower: float, upper: float) -> Scaling:
    columns, places, counts = np.unique(X.indices, return_inverse=True, return_counts=True)
    least = np.where(counts < X.shape[0], 0, np.inf)  # a missing value is zero
    greatest = np.where(counts < X.shape[0], 0, -np.inf)
    np.minimum.at(least, places, X.data)
    np.maximum.at(greatest, places, X.data)
    return Scaling(lower, upper, columns, least, greatest).without_constants()


def _write(stored: Matrix, zeros: Floats, indices: Ints, y: Floats) -> int:
    """Print the rows, with `zeros` for what is not stored. Return the number of values."""
    filler = sp.csr_array(zeros[None, :])
    step = BATCH_VALUES // (filler.nnz + stored.nnz // len(y) + 1) + 1
    written, hidden = 0, sys.stdout.isatty() or None
    with tqdm(total=len(y), unit="row", disable=hidden, delay=1, leave=False) as bar:
        for batch in gen_batches(len(y), step):
            block = stored[batch]
            covered = sp.csr_array((zeros[block.indices], block.indices, block.indptr), block.shape)
            block = (filler[np.zeros(block.shape[0], int)] - covered + block).sorted_indices()
            pairs = zip(indices[block.indices].tolist(), block.data.tolist(), strict=True)
            words = [f"{index}:{value:g} " for index, value in pairs]
            for target, start, end in zip(y[batch], block.indptr, block.indptr[1:], strict=False):
                sys.stdout.write(f"{target:.17g} {''.join(words[start:end])}\n")
            written += block.nnz
            bar.update(block.shape[0])
    return written
