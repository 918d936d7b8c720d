"""Turns a partition into checked rows, on a worker."""

import zlib
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.utils import column_or_1d

from widemargin._common.rows import row_count
from widemargin._common.types import Floats, Ints, Labels
from widemargin._estimators.targets import check_targets, check_weights
from widemargin._estimators.validation import check_kernel_input
from widemargin.distributed._partitions import Block
from widemargin.distributed._rows import Rows

# Enough to notice a partition that is drawn or shuffled anew, at no cost beside reading it.
FINGERPRINT_ROWS = 64


def check_block(template: Any, block: Block) -> Rows | None:
    """All its rows, numbered from 0. `template` is an unfitted estimator that knows X's columns."""
    rows = row_count(block.X)
    for name, values in ("y", block.y), ("sample_weight", block.sample_weight):
        if hasattr(values, "shape") and values.shape[:1] not in ((), (rows,)):
            raise ValueError(
                f"X has {rows} rows, but {name} has {len(values)}. Take both from one collection, "
                "or give them the same partitions."
            )
    if rows == 0:
        return None
    # Labels are slow to check, so the survey alone does that.
    classifies = is_classifier(template)
    targets = column_or_1d(block.y) if classifies else check_targets(copy(template), block.y)
    X = check_kernel_input(template, getattr(template, "kernel", "linear"), block.X, reset=False)
    X = sp.csr_array(X) if sp.issparse(X) else np.ascontiguousarray(X)
    return Rows(np.arange(rows), X, targets, _check_weights(block))


def _check_weights(block: Block) -> Floats:
    """Unlike the whole data, a partition may have no weight at all."""
    if block.sample_weight is not None and not np.any(np.asarray(block.sample_weight, np.float64)):
        return np.zeros(row_count(block.X))
    return check_weights(block.sample_weight, block.X)


def fingerprint(rows: Rows | None) -> int:
    if rows is None:
        return 0
    some = rows.take(slice(None, None, -(-len(rows) // FINGERPRINT_ROWS)))
    values = some.X.data if sp.issparse(some.X) else some.X
    text = f"{len(rows)} {some.targets.tolist()}".encode()
    return zlib.crc32(text + values.tobytes() + some.weights.tobytes())


def changed_data() -> ValueError:
    return ValueError(
        "The data changed between two passes. It must be the same, in the same order, each time "
        "that Dask computes it: seed what is random, or call persist() on X and y together."
    )


def class_indices(classes: Labels, labels: Labels) -> Ints:
    indices = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
    if not np.array_equal(classes[indices], labels):
        raise changed_data()
    return indices


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads partitions again after the survey."""

    template: Any
    starts: Ints  # each partition's first row number, and then the number of rows
    fingerprints: Ints
    classes: Labels | None

    def read(self, block: Block) -> Rows | None:
        """The rows with their numbers in the whole data, and class indices for labels."""
        rows = check_block(self.template, block)
        if fingerprint(rows) != self.fingerprints[block.number]:
            raise changed_data()
        return rows and self.encode(replace(rows, numbers=rows.numbers + self.starts[block.number]))

    def encode(self, rows: Rows) -> Rows:
        if self.classes is None:
            return rows
        return replace(rows, targets=class_indices(self.classes, rows.targets))
