"""A pass that scores every row, and brings back those that the model most needs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from widemargin import _core
from widemargin._common.context import Context
from widemargin._common.pairs import REST
from widemargin._common.rows import row_batches
from widemargin._common.types import Floats, Ints
from widemargin._kernel.model import KernelModel
from widemargin._linear.model import LinearModel, decide
from widemargin.distributed._first_pass import OVERSUPPLY, Dataset
from widemargin.distributed._partitions import task_context
from widemargin.distributed._rows import RowSet, Size, locate, stack


def loss_table(C: float, epsilon: float, squared: bool, contrasts: Sequence[Any]) -> Floats:
    """A `Loss` of csrc/partitioned/loss.h for each contrast; without any, a regression's."""
    return np.array([(C, epsilon, squared, *own) for own in contrasts or [(REST, REST, 1, 1)]])


class GapSums(NamedTuple):
    """Each problem's evidence from some rows; see csrc/partitioned/check.h."""

    dual: Floats
    gap: Floats
    least_raise: Floats
    greatest_lower: Floats

    @classmethod
    def total(cls, parts: Sequence[Sequence[Floats]]) -> "GapSums":
        dual, gap, raises, lowers = np.swapaxes(parts, 0, 1)
        return cls(dual.sum(axis=0), gap.sum(axis=0), raises.min(axis=0), lowers.max(axis=0))


class RowChecker(NamedTuple):
    """A model with its losses, as it is sent to the workers."""

    model: KernelModel | LinearModel  # a kernel model's support holds numbers in the whole data
    losses: Floats
    allowance: float = 0.0  # the excess up to which a row without a multiplier is no violator

    def check(self, rows: RowSet, context: Context) -> tuple[Floats, GapSums]:
        """Each row's greatest excess over a margin or tube; -inf for a row without weight."""
        excesses = np.empty(len(rows))
        totals: list[GapSums] = []
        for part in row_batches(len(rows), len(self.losses)):  # there may be very many problems
            excesses[part], sums = self._check_batch(rows.take(part), context)
            totals = [GapSums.total([*totals, tuple(sums.T)])]
        return excesses, totals[0]

    def _check_batch(self, rows: RowSet, context: Context) -> tuple[Floats, Floats]:
        model = self.model
        if isinstance(model, LinearModel):
            scores = decide(rows.X, model.coef, model.intercept, context)
            return _core.check_rows(self.losses, rows, scores, None, None, context)
        vector_of, (vectors, places) = np.full(len(rows), -1), locate(model.support, rows.numbers)
        vector_of[places] = vectors
        scores = model.predictor.decide(rows.X, context)
        return _core.check_rows(self.losses, rows, scores, model, vector_of, context)


class Scan(NamedTuple):
    """What a pass found in the rows outside the candidates."""

    sums: GapSums
    violators: int
    batch: RowSet
    priorities: Floats


def scan(data: Dataset, checker: RowChecker, candidates: Ints, batch: Size) -> Scan:
    visit = partial(_scan_rows, checker, candidates, batch, data.shape[0])
    merged: Scan = data.reduce(visit, partial(_merge_scans, batch))
    return merged


def _scan_rows(checker: RowChecker, left_out: Ints, batch: Size, total: int, rows: RowSet) -> Scan:
    """The worst violators come first. Near misses follow, as the next model may upset them."""
    weights = rows.weights.copy()
    weights[locate(left_out, rows.numbers)[1]] = 0
    excesses, sums = checker.check(replace(rows, weights=weights), task_context())
    violators = int(np.count_nonzero(excesses > checker.allowance))
    offer = batch.times(OVERSUPPLY * len(rows) / total).rows
    chosen = rows.best(excesses, batch._replace(rows=min(max(violators, offer), batch.rows)))
    return Scan(sums, violators, rows.take(chosen), excesses[chosen])


def _merge_scans(batch: Size, scans: Sequence[Scan]) -> Scan:
    sums, violators, batches, excesses = zip(*scans, strict=True)
    rows, priorities = stack(batches), np.concatenate(excesses)
    chosen = rows.best(priorities, batch)
    return Scan(GapSums.total(sums), sum(violators), rows.take(chosen), priorities[chosen])
