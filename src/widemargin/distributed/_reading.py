"""Turns a partition into checked rows, on a worker."""

import zlib
from copy import copy
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.utils import column_or_1d

from widemargin._common.rows import row_count
from widemargin._common.sparse import stored_values
from widemargin._common.types import Ints, Labels
from widemargin._estimators.targets import check_targets, check_weights
from widemargin._estimators.validation import check_kernel_input
from widemargin.distributed._partitions import Partition, has_index
from widemargin.distributed._rows import RowSet

# Enough to notice a partition that is drawn or shuffled anew, at no cost beside reading it.
FINGERPRINT_ROWS = 64
CHANGED = (
    "The data changed between two passes. It must be the same, in the same order, each time that "
    "Dask computes it: seed what is random, or call persist() on the table that holds X and y."
)


def check_partition(template: Any, partition: Partition) -> RowSet | None:
    """All its rows, numbered from 0. `template` is an unfitted estimator that knows X's columns."""
    rows = row_count(partition.X)
    _check_alignment(
        rows, {"X": partition.X, "y": partition.y, "sample_weight": partition.sample_weight}
    )
    if rows == 0:
        return None
    # Labels are slow to check, so only the first pass does that.
    classifies = is_classifier(template)
    targets = (
        column_or_1d(partition.y) if classifies else check_targets(copy(template), partition.y)
    )
    X = check_kernel_input(
        template, getattr(template, "kernel", "linear"), partition.X, reset=False
    )
    X = sp.csr_array(X) if sp.issparse(X) else np.ascontiguousarray(X)
    # Unlike the whole data, a partition may have no weight at all.
    weighted = (
        partition.sample_weight is None or np.asarray(partition.sample_weight, np.float64).any()
    )
    weights = check_weights(partition.sample_weight, X) if weighted else np.zeros(rows)
    return RowSet(np.arange(rows), X, targets, weights)


def _check_alignment(rows: int, parts: dict[str, Any]) -> None:
    for name, values in parts.items():
        if getattr(values, "shape", ())[:1] not in ((), (rows,)):
            raise ValueError(
                f"X has {rows} rows, but {name} has {len(values)}. Take both from one collection, "
                "or give them the same partitions."
            )
    indexes = [(name, values.index) for name, values in parts.items() if has_index(values)]
    for (one, index), (other, other_index) in pairwise(indexes):
        # After set_index("id"), only the name tells ids 0, 1, 2 ... from the rows' old positions.
        names = {None if i.name == "__null_dask_index__" else i.name for i in (index, other_index)}
        if rows > 0 and not (len(names) == 1 and index.equals(other_index)):
            raise ValueError(
                f"{one} and {other} have different indexes, so their rows may be in different "
                "orders, as after sort_values or set_index. Take both from one collection; or, if "
                f"the order is the same, pass {other}.values to match the rows by position."
            )


def fingerprint(rows: RowSet | None) -> int:
    if rows is None:
        return 0
    some = rows.take(slice(None, None, -(-len(rows) // FINGERPRINT_ROWS)))
    text = f"{len(rows)} {some.targets.tolist()}".encode()
    return zlib.crc32(text + stored_values(some.X).tobytes() + some.weights.tobytes())


class Reader(NamedTuple):
    """Reads partitions again after the first pass."""

    template: Any
    starts: Ints  # each partition's first row number, and then the number of rows
    fingerprints: Ints
    classes: Labels | None
    pair: tuple[int, int] | None = None  # if only the rows of two classes are wanted

    def read(self, partition: Partition) -> RowSet | None:
        """The rows with their numbers in the whole data, and class indices for labels."""
        rows = check_partition(self.template, partition)
        if fingerprint(rows) != self.fingerprints[partition.number]:
            raise ValueError(CHANGED)
        return (rows and self.encode(rows, rows.numbers + self.starts[partition.number])) or None

    def encode(self, rows: RowSet, numbers: Ints) -> RowSet:
        if self.classes is None:
            return replace(rows, numbers=numbers)
        indices = np.searchsorted(self.classes, rows.targets).clip(max=len(self.classes) - 1)
        if not np.array_equal(self.classes[indices], rows.targets):
            raise ValueError(CHANGED)
        rows = replace(rows, numbers=numbers, targets=indices)
        return rows if self.pair is None else rows.take(np.isin(indices, self.pair))
