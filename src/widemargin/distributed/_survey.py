"""The first pass: checks every row, sums what depends on all of them, and draws a sample."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.base import is_classifier

from widemargin import _core
from widemargin._common.types import Floats, Ints, Labels
from widemargin._estimators.targets import check_labels, check_weights
from widemargin.distributed._partitions import Block, Partitions
from widemargin.distributed._reading import Reader, check_block, fingerprint
from widemargin.distributed._rows import Rows, Size, stack
from widemargin.distributed._threads import task_run

T = TypeVar("T")

# The sample has a few rows of every class, however rare: each pair then has a boundary.
ROWS_PER_CLASS = 4
# A partition offers this many times its even share of a batch, as some may have little to offer.
OVERSUPPLY = 2


class Moments(NamedTuple):
    """Of all entries of X, weighted by their rows."""

    weight: float = 0.0
    mean: float = 0.0
    variance: float = 0.0
    least: float = np.inf
    greatest: float = -np.inf

    @classmethod
    def of(cls, rows: Rows) -> "Moments":
        weight = float(rows.weights.sum())
        with np.errstate(over="ignore", invalid="ignore"):  # an extreme scale is refused later
            sums = rows.X.sum(axis=1, dtype=np.float64)
            mean = float((rows.weights / weight * sums).sum() / rows.X.shape[1])
        variance = _core.weighted_variance(rows.X, rows.weights, task_run())
        return cls(weight, mean, variance, float(rows.X.min()), float(rows.X.max()))

    def join(self, other: "Moments") -> "Moments":
        if self.weight == 0 or other.weight == 0:
            return self if other.weight == 0 else other
        weight = self.weight + other.weight
        own, their, shift = self.weight / weight, other.weight / weight, other.mean - self.mean
        return Moments(
            weight,
            self.mean + their * shift,
            own * self.variance + their * other.variance + own * their * shift * shift,
            min(self.least, other.least),
            max(self.greatest, other.greatest),
        )


@dataclass(frozen=True, eq=False)
class Findings:
    """About a run of partitions, of which at least one has rows."""

    classes: Labels  # for a regression, one class
    class_totals: Floats
    weighted_rows: int
    largest_target: float
    moments: Moments
    sample: Rows  # numbered within their partitions
    homes: Ints  # the sample's partitions
    luck: Floats  # and the random numbers by which it was drawn


@dataclass(frozen=True, eq=False)
class Dataset:
    """Surveyed partitions."""

    partitions: Partitions
    reader: Reader
    class_totals: Floats  # of the sample weights
    weighted_rows: int
    largest_target: float  # in size
    moments: Moments  # only under gamma="scale"
    sample: Rows

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.reader.starts[-1]), int(self.sample.X.shape[1])

    def reduce(self, visit: Callable[[Rows], T], merge: Callable[[Sequence[T]], T]) -> T:
        """One pass over the partitions that have rows."""
        result: T | None = self.partitions.reduce(
            partial(_visit_rows, self.reader, visit), partial(_merge_present, merge)
        )
        assert result is not None
        return result


def _visit_rows(reader: Reader, visit: Callable[[Rows], T], block: Block) -> T | None:
    rows = reader.read(block)
    return None if rows is None else visit(rows)


def _merge_present(merge: Callable[[Sequence[T]], T], results: Sequence[T | None]) -> T | None:
    present = [result for result in results if result is not None]
    return merge(present) if present else None


class Survey(NamedTuple):
    lengths: list[int]
    fingerprints: list[int]
    findings: Findings | None


def survey(partitions: Partitions, template: Any, batch: Size) -> Dataset:
    share = batch.times(min(OVERSUPPLY / len(partitions), 1))
    lengths, fingerprints, found = partitions.reduce(
        partial(_survey_block, template, share), partial(_merge_surveys, batch)
    )
    if found is None:
        raise ValueError("X has no rows.")
    check_weights(found.class_totals, found.class_totals)  # some weight, and not too much
    starts = np.cumsum([0, *lengths])
    classes = found.classes if is_classifier(template) else None
    reader = Reader(template, starts, np.array(fingerprints), classes)
    sample = replace(found.sample, numbers=found.sample.numbers + starts[found.homes])
    return Dataset(
        partitions,
        reader,
        found.class_totals,
        found.weighted_rows,
        found.largest_target,
        found.moments,
        reader.encode(sample),
    )


def _survey_block(template: Any, share: Size, block: Block) -> Survey:
    rows = check_block(template, block)
    if rows is None:
        return Survey([0], [fingerprint(rows)], None)
    classes, labels = _classes_of(template, rows)
    weighted = rows if rows.weights.all() else rows.take(rows.weights > 0)
    scaled = getattr(template, "gamma", None) == "scale" and template.kernel != "linear"
    luck = np.random.default_rng(block.number).random(len(weighted))
    drawn = _draw(weighted, labels[rows.weights > 0], luck, share)
    findings = Findings(
        classes,
        np.bincount(labels, rows.weights).astype(np.float64),
        len(weighted),
        0.0 if is_classifier(template) else np.abs(weighted.targets).max(initial=0),
        Moments.of(weighted) if scaled and len(weighted) else Moments(),
        weighted.take(drawn),
        np.full(len(drawn), block.number),
        luck[drawn],
    )
    return Survey([len(rows)], [fingerprint(rows)], findings)


def _merge_surveys(batch: Size, surveys: Sequence[Survey]) -> Survey:
    return Survey(
        [length for part in surveys for length in part.lengths],
        [mark for part in surveys for mark in part.fingerprints],
        _merge_present(partial(_merge_findings, batch), [s.findings for s in surveys]),
    )


def _merge_findings(batch: Size, parts: Sequence[Findings]) -> Findings:
    if len({isinstance(part.classes[0], str) for part in parts}) > 1:
        raise ValueError("y has labels of mixed types: text in some partitions, but not in all.")
    classes, labels = np.unique(np.concatenate([p.classes for p in parts]), return_inverse=True)
    sample = stack([part.sample for part in parts])
    luck = np.concatenate([part.luck for part in parts])
    drawn = _draw(sample, _indices_among(classes, sample), luck, batch)
    return Findings(
        classes,
        np.bincount(labels, np.concatenate([p.class_totals for p in parts])).astype(np.float64),
        sum(part.weighted_rows for part in parts),
        max(part.largest_target for part in parts),
        reduce(Moments.join, [part.moments for part in parts]),
        sample.take(drawn),
        np.concatenate([part.homes for part in parts])[drawn],
        luck[drawn],
    )


def _classes_of(template: Any, rows: Rows) -> tuple[Labels, Ints]:
    if not is_classifier(template):
        return np.zeros(1), np.zeros(len(rows), np.intp)
    return check_labels(copy(template), rows.targets)


def _indices_among(classes: Labels, rows: Rows) -> Ints:
    return np.searchsorted(classes, rows.targets) if len(classes) > 1 else np.zeros(len(rows), int)


def _draw(rows: Rows, labels: Ints, luck: Floats, most: Size) -> Ints:
    """The places of the luckiest rows, and of the first few of each class."""
    by_class = np.argsort(labels, kind="stable")
    counts = np.bincount(labels)
    ranks = np.arange(len(labels)) - np.repeat(counts.cumsum() - counts, counts)
    return np.union1d(rows.best(luck, most), by_class[ranks < ROWS_PER_CLASS])
