"""A pass that scores every row, and brings back those that the model most needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple, Protocol

import numpy as np

from widemargin._common.context import Context
from widemargin._common.rows import row_batches
from widemargin._common.types import Floats, Ints
from widemargin.distributed._rows import Rows, Size, locate, stack
from widemargin.distributed._survey import OVERSUPPLY, Dataset
from widemargin.distributed._threads import task_run


class Tally(NamedTuple):
    """Each problem's evidence from some rows. The slopes are those of csrc/qp/state.h."""

    dual: Floats  # their part of the dual objective
    gap: Floats  # and of the duality gap
    least_raise: Floats
    greatest_lower: Floats

    @classmethod
    def of_nothing(cls, problems: int) -> "Tally":
        return cls(*(np.full(problems, value) for value in (0.0, 0.0, np.inf, -np.inf)))

    def join(self, other: "Tally") -> "Tally":
        return Tally(
            self.dual + other.dual,
            self.gap + other.gap,
            np.minimum(self.least_raise, other.least_raise),
            np.maximum(self.greatest_lower, other.greatest_lower),
        )


class Judge(Protocol):
    """A model, with what it takes to hold rows against it. It is sent to the workers."""

    @property
    def problems(self) -> int: ...

    @property
    def allowance(self) -> float:
        """The excess up to which a row without a multiplier is no violator."""

    def assess(self, rows: Rows, context: Context) -> tuple[Floats, Tally]:
        """Each row's greatest excess over its margin or tube; -inf for a row without weight."""


def assess(judge: Judge, rows: Rows, context: Context) -> tuple[Floats, Tally]:
    """In batches, as there may be very many problems."""
    parts = [
        judge.assess(rows.take(part), context) for part in row_batches(len(rows), judge.problems)
    ]
    excesses, tallies = zip(*parts, strict=True)
    return np.concatenate(excesses), reduce(Tally.join, tallies)


@dataclass(frozen=True, eq=False)
class Scan:
    """What the rows outside the candidates have to say."""

    tally: Tally
    violators: int
    batch: Rows
    priorities: Floats


def scan(data: Dataset, judge: Judge, candidates: Ints, batch: Size) -> Scan:
    visit = partial(_scan_rows, judge, candidates, batch, data.shape[0])
    found: Scan = data.reduce(visit, partial(_merge_scans, batch))
    return found


def _scan_rows(judge: Judge, candidates: Ints, batch: Size, total_rows: int, rows: Rows) -> Scan:
    """The worst violators come first. Near misses follow, as the next model may upset them."""
    weights = rows.weights.copy()
    weights[locate(candidates, rows.numbers)[1]] = 0
    excess, tally = assess(judge, replace(rows, weights=weights), task_run())
    priorities = excess - judge.allowance
    violators = int(np.count_nonzero(priorities > 0))
    share = batch.times(OVERSUPPLY * len(rows) / total_rows).rows
    chosen = rows.best(priorities, batch._replace(rows=min(max(violators, share), batch.rows)))
    return Scan(tally, violators, rows.take(chosen), priorities[chosen])


def _merge_scans(batch: Size, scans: Sequence[Scan]) -> Scan:
    rows = stack([part.batch for part in scans])
    priorities = np.concatenate([part.priorities for part in scans])
    chosen = rows.best(priorities, batch)
    tally = reduce(Tally.join, [part.tally for part in scans])
    return Scan(tally, sum(part.violators for part in scans), rows.take(chosen), priorities[chosen])


def fetch(data: Dataset, numbers: Ints) -> Rows:
    """A pass that brings back the rows with these ascending numbers."""
    return data.reduce(partial(_numbered, numbers), stack)


def _numbered(numbers: Ints, rows: Rows) -> Rows:
    return rows.take(locate(numbers, rows.numbers)[1])
