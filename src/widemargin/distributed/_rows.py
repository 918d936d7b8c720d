"""Sets of training rows, as they travel between the workers and the driver."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin._common.types import Bools, Floats, Ints, Labels, Matrix

# A row's number, target and weight; and a sparse entry's value and column.
BYTES_PER_ROW = 24
BYTES_PER_ENTRY = 12


class Size(NamedTuple):
    rows: int
    bytes: int

    def times(self, factor: float) -> "Size":
        return Size(int(np.ceil(self.rows * factor)), int(self.bytes * factor))


@dataclass(frozen=True, eq=False)
class RowSet:
    numbers: Ints  # in the whole data, ascending
    X: Matrix
    targets: Labels  # quantities, or labels; after the first pass, class indices
    weights: Floats

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def labels(self) -> Ints:
        """After the first pass, each row's class. A regression counts as one class."""
        return self.targets if self.targets.dtype == np.intp else np.zeros(len(self), np.intp)

    def take(self, which: Ints | Bools | slice) -> "RowSet":
        return RowSet(self.numbers[which], self.X[which], self.targets[which], self.weights[which])

    def row_bytes(self) -> Ints:
        if sp.issparse(self.X):
            entries: Ints = np.diff(self.X.indptr).astype(np.int64)
            return BYTES_PER_ROW + BYTES_PER_ENTRY * entries
        return np.full(len(self), BYTES_PER_ROW + 8 * self.X.shape[1])

    def best(self, priorities: Floats, most: Size) -> Ints:
        """The places of the rows of highest priority that fit; at least one. -inf never counts."""
        (places,) = (priorities > -np.inf).nonzero()
        if len(places) > most.rows:
            places = places[np.argpartition(-priorities[places], most.rows)[: most.rows]]
        places = places[np.argsort(-priorities[places], kind="stable")]
        fitting = np.count_nonzero(self.row_bytes()[places].cumsum() <= most.bytes)
        return np.sort(places[: max(fitting, 1)])


def stack(parts: Sequence[RowSet]) -> RowSet:
    """The rows of all parts, one part after the other."""
    X: Any = [part.X for part in parts]
    if any(map(sp.issparse, X)):
        X = sp.csr_array(sp.vstack([sp.csr_array(block) for block in X], "csr", np.float64))
    else:
        X = np.concatenate(X)
    columns = zip(*((part.numbers, part.targets, part.weights) for part in parts), strict=True)
    numbers, targets, weights = map(np.concatenate, columns)
    return RowSet(numbers, X, targets, weights)


def union(*parts: RowSet) -> RowSet:
    rows = stack(parts)
    return rows.take(np.unique(rows.numbers, return_index=True)[1])
