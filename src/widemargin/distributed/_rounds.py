"""Finds the optimum over all rows by solving on a changing set of candidates.

A solution on the candidates, with multipliers of zero elsewhere, is feasible in the whole dual. It
is optimal there unless some other row violates its margin. Each round adds such rows and keeps the
support vectors, so the dual objective only rises.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from dask.utils import format_bytes

from widemargin._common.context import Context
from widemargin._common.pairs import REST
from widemargin._common.report import Reports
from widemargin._common.rows import row_batches
from widemargin._common.types import Floats, Ints
from widemargin._core import Status, check_rows
from widemargin._linear.model import LinearModel, decide
from widemargin.distributed._first_pass import OVERSUPPLY, Dataset
from widemargin.distributed._partitions import task_context
from widemargin.distributed._rows import RowSet, Size, stack, union

# A batch many times the support set takes few passes, and one of this size is solved in about the
# time of a pass over a million rows. Larger support sets get batches of their own size.
LEAST_BATCH = Size(rows=20_000, bytes=16 << 20)
# Beside the support vectors, the candidates are two batches: the new rows and the nearest old ones.
BATCHES_A_BUDGET = 4
# Rounds in a row that may end without progress, or short of the optimum on their candidates.
PATIENCE = 8


class SupportTooLargeError(MemoryError):
    """The support vectors have outgrown ``support_budget``."""


class Driver(NamedTuple):
    """The process that leads a fit: its limits, and where its progress goes."""

    context: Context
    support_budget: int
    show: Callable[[str], None]  # once a round

    def batch(self, support: Size) -> Size:
        rows, size = map(max, LEAST_BATCH, support)
        return Size(rows, min(size, self.support_budget // BATCHES_A_BUDGET))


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


class CandidateSolver(Protocol):
    """A machine on the driver. It remembers its last solution, and starts the next from there."""

    tol: float
    measure: str  # the name of what tol bounds
    unmeasured: dict[str, float]  # the reports' entries that only a pass can fill
    losses: Floats
    allowance: float  # the excess up to which a row without a multiplier is no violator
    model: Any  # a LinearModel, or a KernelModel whose support holds numbers in the whole data

    def solve(self, candidates: RowSet, context: Context) -> tuple[Ints, Reports]:
        """Also return the places of the support vectors among the candidates."""

    def extend(self, reports: Reports, inside: GapSums, outside: GapSums) -> Floats:
        """Make the reports cover all rows, and return each problem's measure."""


def loss_table(C: float, epsilon: float, squared: bool, contrasts: Sequence[Any]) -> Floats:
    """A `Loss` of csrc/partitioned/loss.h for each contrast; without any, a regression's."""
    return np.array([(C, epsilon, squared, *own) for own in contrasts or [(REST, REST, 1, 1)]])


def optimise(data: Dataset, solver: CandidateSolver, driver: Driver) -> Reports:
    """Start from the sample. Leave the solver at the optimum over all rows, or report why not."""
    candidates, best_dual, idle = data.sample, -np.inf, 0
    while True:
        support, reports = solver.solve(candidates, driver.context)
        if (reports["status"] == Status.unbounded).any():  # and more rows cannot cure that
            break
        batch = driver.batch(_checked_size(candidates, support, len(reports), driver))
        if driver.context.seconds_left() == 0:
            for name, value in (solver.unmeasured | {"status": Status.max_time}).items():
                reports[name] = value
            break
        excess, inside = _check(solver.model, solver.losses, candidates, driver.context)
        outside, violators, found, _ = _scan(data, solver, candidates.numbers, batch)
        measures = solver.extend(reports, inside, outside)
        driver.show(
            f"{violators:,} violators, {len(support):,} support vectors, "
            f"{solver.measure} {measures.max():.2g}, tol {solver.tol:g}"
        )
        dual, solved = reports["dual_objective"].sum(), reports["status"] == Status.optimal
        idle = 0 if dual > best_dual and solved.all() else idle + 1
        best_dual = max(best_dual, dual)
        unmet = ~(measures <= solver.tol)
        endings = {  # the status of a problem that is solved only on its candidates
            Status.max_iter: (reports["status"] == Status.max_iter).any(),
            Status.imprecise: violators == 0 or not unmet.any(),
            Status.max_time: driver.context.seconds_left() == 0,
            Status.stalled: idle == PATIENCE,
        }
        if any(endings.values()):
            reports["status"][solved & unmet] = next(filter(endings.get, endings))
            break
        excess[support] = -np.inf
        kept = np.union1d(support, candidates.best(excess, batch))
        if data.classes is not None:  # a problem needs both of its sides
            kept = np.union1d(kept, np.unique(candidates.targets, return_index=True)[1])
        candidates = union(candidates.take(kept), found)
    return reports


def _scan(data: Dataset, solver: CandidateSolver, left_out: Ints, batch: Size) -> tuple[Any, ...]:
    """A pass over the other rows: their sums, their violators' count, a batch and its excesses.

    The batch has the worst violators. Near misses follow, as the next model may upset them.
    """
    model, losses, allowance, total = solver.model, solver.losses, solver.allowance, data.shape[0]

    def visit(rows: RowSet) -> tuple[Any, ...]:
        others = replace(rows, weights=np.where(np.isin(rows.numbers, left_out), 0, rows.weights))
        excesses, sums = _check(model, losses, others, task_context())
        violators = int(np.count_nonzero(excesses > allowance))
        offer = batch.times(OVERSUPPLY * len(rows) / total).rows
        chosen = rows.best(excesses, batch._replace(rows=min(max(violators, offer), batch.rows)))
        return sums, violators, rows.take(chosen), excesses[chosen]

    def merge(scans: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
        sums, violators, batches, by_batch = zip(*scans, strict=True)
        rows, excesses = stack(batches), np.concatenate(by_batch)
        chosen = rows.best(excesses, batch)
        return GapSums.total(sums), sum(violators), rows.take(chosen), excesses[chosen]

    return data.reduce(visit, merge)


def _check(model: Any, losses: Floats, rows: RowSet, context: Context) -> tuple[Floats, GapSums]:
    """Each row's greatest excess over a margin or tube; -inf for a row without weight."""
    excesses = np.empty(len(rows))
    totals: list[GapSums] = []
    for part in row_batches(len(rows), len(losses)):  # there may be very many problems
        some = rows.take(part)
        if isinstance(model, LinearModel):
            scores, duals = decide(some.X, model.coef, model.intercept, context), None
        else:
            scores, duals = model.predictor.decide(some.X, context), model
        excesses[part], sums = check_rows(losses, some, scores, duals, context)
        totals = [GapSums.total([*totals, tuple(sums.T)])]
    return excesses, totals[0]


def _checked_size(candidates: RowSet, support: Ints, problems: int, driver: Driver) -> Size:
    coefficients = 8 * int(np.sqrt(2 * problems)) * len(support)  # about one for each other class
    size = int(candidates.row_bytes()[support].sum()) + coefficients
    if size > driver.support_budget:
        raise SupportTooLargeError(
            f"The support set has grown to {len(support):,} rows and {format_bytes(size)}, beyond "
            f"support_budget ({format_bytes(driver.support_budget)}). Raise support_budget if "
            "this machine has the memory. Other parameters may need fewer support vectors; "
            "LinearSVC and LinearSVR with a squared loss and a finite C need none."
        )
    return Size(len(support), size)
