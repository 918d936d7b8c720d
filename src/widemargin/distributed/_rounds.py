"""Finds the optimum over all rows by solving on a changing set of candidates.

A solution on the candidates, with multipliers of zero elsewhere, is feasible in the whole dual. It
is optimal there unless some other row violates its margin. Each round adds such rows and keeps the
support vectors, so the dual objective only rises.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from dask.utils import format_bytes
from numpy.typing import NDArray

from widemargin._common.context import Context
from widemargin._common.report import STATUSES, Reports
from widemargin._common.types import Ints
from widemargin.distributed._rows import Rows, Size, union
from widemargin.distributed._scan import Judge, Tally, assess, scan
from widemargin.distributed._survey import Dataset

# A batch many times the support set takes few passes, and one of this size is solved in about the
# time of a pass over a million rows. Larger support sets get batches of their own size.
LEAST_BATCH = Size(rows=20_000, bytes=16 << 20)
# Beside the support vectors, the candidates are two batches: the new rows and the nearest old ones.
BATCHES_A_BUDGET = 4
# Rounds in a row that may end without progress, or short of the optimum on their candidates.
PATIENCE = 8

OPTIMAL, MAX_ITER, MAX_TIME, STALLED, IMPRECISE, UNBOUNDED = map(
    STATUSES.__getitem__, ("optimal", "max_iter", "max_time", "stalled", "imprecise", "unbounded")
)


class SupportTooLargeError(MemoryError):
    """The support vectors have outgrown ``support_budget``."""


@dataclass(frozen=True)
class Session:
    """The limits of one fit, and where its progress goes."""

    context: Context
    support_budget: int
    show: Callable[[str], None]  # once a round

    def batch(self, support: Size) -> Size:
        rows, size = map(max, LEAST_BATCH, support)
        return Size(rows, min(size, self.support_budget // BATCHES_A_BUDGET))


class Attempt(NamedTuple):
    """A solution on the candidates."""

    judge: Judge
    support: Ints  # places among the candidates
    reports: Reports


class Solver(Protocol):
    """A machine on the driver. It remembers its last solution, and starts the next from there."""

    @property
    def measure(self) -> str:
        """The name of what `tol` bounds."""

    @property
    def tol(self) -> float: ...

    def solve(self, candidates: Rows, context: Context) -> Attempt: ...

    def extend(self, reports: Reports, inside: Tally, outside: Tally) -> NDArray[np.float64]:
        """Make the reports cover all rows, and return each problem's measure."""

    def leave_unmeasured(self, reports: Reports) -> None:
        """Withdraw from the reports what only a pass could have shown."""


def optimise(data: Dataset, solver: Solver, candidates: Rows, session: Session) -> Reports:
    """Leave the solver at the optimum over all rows, or report why not."""
    best_dual, idle = -np.inf, 0
    while True:
        judge, support, reports = solver.solve(candidates, session.context)
        if (reports["status"] == UNBOUNDED).any():  # and more rows cannot cure that
            break
        batch = session.batch(_checked_size(candidates, support, judge.problems, session))
        if session.context.seconds_left() == 0:
            solver.leave_unmeasured(reports)
            reports["status"] = MAX_TIME
            break
        excess, inside = assess(judge, candidates, session.context)
        found = scan(data, judge, candidates.numbers, batch)
        measures = solver.extend(reports, inside, found.tally)
        session.show(
            f"{found.violators:,} violators, {len(support):,} support vectors, "
            f"{solver.measure} {measures.max():.2g}, tol {solver.tol:g}"
        )
        dual, solved = reports["dual_objective"].sum(), reports["status"] == OPTIMAL
        idle = 0 if dual > best_dual and solved.all() else idle + 1
        best_dual = max(best_dual, dual)
        unmet = ~(measures <= solver.tol)
        ending = _ending(reports, found.violators if unmet.any() else 0, idle, session.context)
        if ending is not None:
            reports["status"][solved & unmet] = ending
            break
        excess[support] = -np.inf
        kept = np.union1d(support, candidates.best(excess, batch))
        if data.reader.classes is not None:  # a problem needs both of its sides
            kept = np.union1d(kept, np.unique(candidates.targets, return_index=True)[1])
        candidates = union(candidates.take(kept), found.batch)
    return reports


def _ending(reports: Reports, violators: int, idle: int, context: Context) -> int | None:
    """If this round is the last, the status of a problem that is solved only on its candidates."""
    if (reports["status"] == MAX_ITER).any():
        return MAX_ITER
    if violators == 0:
        return IMPRECISE
    if context.seconds_left() == 0:
        return MAX_TIME
    return STALLED if idle == PATIENCE else None


def _checked_size(candidates: Rows, support: Ints, problems: int, session: Session) -> Size:
    coefficients = 8 * int(np.sqrt(2 * problems)) * len(support)  # about one for each other class
    size = int(candidates.row_bytes()[support].sum()) + coefficients
    if size > session.support_budget:
        raise SupportTooLargeError(
            f"The support set has grown to {len(support):,} rows and {format_bytes(size)}, beyond "
            f"support_budget ({format_bytes(session.support_budget)}). Raise support_budget if "
            "this machine has the memory. Other parameters may need fewer support vectors; "
            "LinearSVC and LinearSVR with a squared loss and a finite C need none."
        )
    return Size(len(support), size)
