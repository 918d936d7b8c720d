"""The first pass: checks every row, sums what depends on all of them, and draws a sample."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.base import is_classifier

from widemargin import _core
from widemargin._common.rows import ranks_by_class
from widemargin._common.task import Classes
from widemargin._common.types import Floats, Ints, Labels
from widemargin._estimators.targets import check_labels, class_weights
from widemargin.distributed._partitions import Partition, Partitions, task_context
from widemargin.distributed._reading import Reader, check_partition, fingerprint
from widemargin.distributed._rows import RowSet, Size, stack

T = TypeVar("T")

# The sample has a few rows of every class, however rare: each pair then has a boundary.
ROWS_PER_CLASS = 4
# A partition offers this many times its even part of a batch, as some may have little to offer.
OVERSUPPLY = 2
# Until the partitions' lengths are known, a row's number counts this many for each earlier one.
PARTITION_STRIDE = 2**36
# 2^64 over the golden ratio. Its multiples, modulo 2^64, spread evenly and have no period.
FIBONACCI_HASH = np.uint64(0x9E3779B97F4A7C15)


class DataSummary(NamedTuple):
    """Of some partitions that have rows."""

    partitions: list[tuple[int, int, int]]  # number, rows, fingerprint
    moments: list[tuple[float, ...]]  # of X: weight, mean, variance, least, greatest
    largest_target: float  # in size
    labels: Labels  # a regression counts as one class
    totals: Floats  # by class: the sum of the sample weights, and the rows with weight
    sample: RowSet


class Dataset(NamedTuple):
    """Partitions, with what the first pass found."""

    partitions: Partitions
    reader: Reader
    classes: Classes | None
    class_totals: Floats  # of the sample weights
    class_rows: Ints  # that have weight
    largest_target: float
    variance: float | None  # of all the entries of X, if gamma needs it and they differ
    sample: RowSet

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.reader.starts[-1]), int(self.sample.X.shape[1])

    @property
    def class_factors(self) -> Floats | None:
        return None if self.classes is None else self.classes.weights

    def weighted_up(self, rows: RowSet) -> RowSet:
        """So that the rows of each class weigh as much as that class does in all."""
        own = np.bincount(rows.labels, rows.weights)[rows.labels]
        return replace(rows, weights=rows.weights * (self.class_totals[rows.labels] / own))

    def reduce(self, visit: Callable[[RowSet], T], merge: Callable[[list[T]], T]) -> T:
        """One pass over the partitions that have rows."""
        read = self.reader.read  # the task must not hold the partitions
        return self.partitions.reduce(lambda b: visit(rows) if (rows := read(b)) else None, merge)


def first_pass(partitions: Partitions, template: Any, batch: Size) -> Dataset:
    offer = batch.times(min(OVERSUPPLY / len(partitions), 1))
    found = partitions.reduce(partial(_summarise, template, offer), partial(_merge, batch))
    labels, (totals, class_rows), classes = found.labels, found.totals.T, None
    if not 0 < sum(totals.tolist()) < np.inf:
        raise ValueError("All sample weights are zero, or their sum overflows float64.")
    if is_classifier(template):
        classes = Classes(labels, class_weights(template.class_weight, labels, totals))

    table = np.zeros((len(partitions), 3), np.int64)
    table[[number for number, *_ in found.partitions]] = found.partitions
    starts = np.cumsum([0, *table[:, 1]])
    reader = Reader(template, starts, table[:, 2], labels if classes else None)
    partition_of, places = np.divmod(found.sample.numbers, PARTITION_STRIDE)
    sample = reader.encode(found.sample, starts[partition_of] + places)
    statistics = class_rows.astype(np.intp), found.largest_target, _variance(found.moments)
    return Dataset(partitions, reader, classes, totals, *statistics, sample)


def _summarise(template: Any, offer: Size, partition: Partition) -> DataSummary | None:
    if (rows := check_partition(template, partition)) is None:
        return None
    labels, indices, classifies = np.zeros(1), np.zeros(len(rows), int), is_classifier(template)
    if classifies:
        labels, indices = check_labels(copy(template), rows.targets)
    kept = rows if rows.weights.all() else rows.take(rows.weights > 0)
    kept = replace(kept, numbers=kept.numbers + partition.number * PARTITION_STRIDE)
    scaled = getattr(template, "gamma", None) == "scale" and template.kernel != "linear"
    return DataSummary(
        [(partition.number, len(rows), fingerprint(rows))],
        [_moments(kept)] if scaled and len(kept) else [],
        0.0 if classifies else np.abs(kept.targets).max(initial=0),
        labels,
        _by_class(indices, [rows.weights, rows.weights > 0]),
        _draw(kept, labels, offer),
    )


def _merge(batch: Size, parts: list[DataSummary]) -> DataSummary:
    partitions, moments, largest, labels, totals, samples = zip(*parts, strict=True)
    if len({isinstance(own[0], str) for own in labels}) > 1:
        raise ValueError("y has labels of mixed types: text in some partitions, but not in all.")
    merged, indices = np.unique(np.concatenate(labels), return_inverse=True)
    sums, sample = _by_class(indices, np.vstack(totals).T), _draw(stack(samples), merged, batch)
    listed = [*chain(*partitions)], [*chain(*moments)]
    return DataSummary(*listed, max(largest), merged, sums, sample)


def _by_class(indices: Ints, columns: Any) -> Floats:
    return np.column_stack([np.bincount(indices, column) for column in columns])


def _draw(rows: RowSet, labels: Labels, most: Size) -> RowSet:
    """The rows with the highest random keys, and the first few of each class."""
    random_keys = (rows.numbers.astype(np.uint64) * FIBONACCI_HASH).astype(np.float64)
    indices = np.searchsorted(labels, rows.targets).clip(max=len(labels) - 1)
    (firsts,) = (ranks_by_class(indices, rows.numbers) < ROWS_PER_CLASS).nonzero()
    return rows.take(np.union1d(rows.best(random_keys, most), firsts))


def _moments(rows: RowSet) -> tuple[float, ...]:
    X, weight = rows.X, rows.weights.sum()
    with np.errstate(over="ignore", invalid="ignore"):  # an extreme scale is refused later
        mean = (rows.weights / weight * X.sum(axis=1, dtype=np.float64)).sum() / X.shape[1]
    return weight, mean, _core.weighted_variance(X, rows.weights, task_context()), X.min(), X.max()


def _variance(moments: list[tuple[float, ...]]) -> float | None:
    """That within the partitions, plus that between them."""
    weights, means, variances, least, greatest = np.reshape(moments, (-1, 5)).T
    if not moments or least.min() == greatest.max():
        return None
    weights = weights / weights.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        return float(weights @ (variances + np.square(means - weights @ means)))
