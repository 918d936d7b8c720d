"""Finds the optimum over all rows by solving on a changing set of candidates.

A solution on the candidates, with multipliers of zero elsewhere, is feasible in the whole dual. It
is optimal there unless some other row violates its margin. Each round adds such rows and keeps the
support vectors, so the dual objective only rises.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from dask.utils import format_bytes

from widemargin._common.context import Context
from widemargin._common.report import Reports
from widemargin._common.types import Floats, Ints
from widemargin._core import Status
from widemargin.distributed._first_pass import Dataset
from widemargin.distributed._rows import RowSet, Size, union
from widemargin.distributed._scan import GapSums, RowChecker, scan

# A batch many times the support set takes few passes, and one of this size is solved in about the
# time of a pass over a million rows. Larger support sets get batches of their own size.
LEAST_BATCH = Size(rows=20_000, bytes=16 << 20)
# Beside the support vectors, the candidates are two batches: the new rows and the nearest old ones.
BATCHES_A_BUDGET = 4
# Rounds in a row that may end without progress, or short of the optimum on their candidates.
PATIENCE = 8


class SupportTooLargeError(MemoryError):
    """The support vectors have outgrown ``support_budget``."""


class Session(NamedTuple):
    """The limits of one fit, and where its progress goes."""

    context: Context
    support_budget: int
    show: Callable[[str], None]  # once a round

    def batch(self, support: Size) -> Size:
        rows, size = map(max, LEAST_BATCH, support)
        return Size(rows, min(size, self.support_budget // BATCHES_A_BUDGET))


class Attempt(NamedTuple):
    """A solution on the candidates."""

    checker: RowChecker
    support: Ints  # places among the candidates
    reports: Reports


class CandidateSolver(Protocol):
    """A machine on the driver. It remembers its last solution, and starts the next from there."""

    tol: float
    measure: str  # the name of what tol bounds
    unmeasured: dict[str, float]  # the reports' entries that only a pass can fill

    def solve(self, candidates: RowSet, context: Context) -> Attempt: ...

    def extend(self, reports: Reports, inside: GapSums, outside: GapSums) -> Floats:
        """Make the reports cover all rows, and return each problem's measure."""


def optimise(data: Dataset, solver: CandidateSolver, session: Session) -> Reports:
    """Start from the sample. Leave the solver at the optimum over all rows, or report why not."""
    candidates, best_dual, idle = data.sample, -np.inf, 0
    while True:
        checker, support, reports = solver.solve(candidates, session.context)
        if (reports["status"] == Status.unbounded).any():  # and more rows cannot cure that
            break
        batch = session.batch(_checked_size(candidates, support, len(reports), session))
        if session.context.seconds_left() == 0:
            for name, value in (solver.unmeasured | {"status": Status.max_time}).items():
                reports[name] = value
            break
        excess, inside = checker.check(candidates, session.context)
        found = scan(data, checker, candidates.numbers, batch)
        measures = solver.extend(reports, inside, found.sums)
        session.show(
            f"{found.violators:,} violators, {len(support):,} support vectors, "
            f"{solver.measure} {measures.max():.2g}, tol {solver.tol:g}"
        )
        dual, solved = reports["dual_objective"].sum(), reports["status"] == Status.optimal
        idle = 0 if dual > best_dual and solved.all() else idle + 1
        best_dual = max(best_dual, dual)
        unmet = ~(measures <= solver.tol)
        endings = {  # the status of a problem that is solved only on its candidates
            Status.max_iter: (reports["status"] == Status.max_iter).any(),
            Status.imprecise: found.violators == 0 or not unmet.any(),
            Status.max_time: session.context.seconds_left() == 0,
            Status.stalled: idle == PATIENCE,
        }
        if any(endings.values()):
            reports["status"][solved & unmet] = next(filter(endings.get, endings))
            break
        excess[support] = -np.inf
        kept = np.union1d(support, candidates.best(excess, batch))
        if data.classes is not None:  # a problem needs both of its sides
            kept = np.union1d(kept, np.unique(candidates.targets, return_index=True)[1])
        candidates = union(candidates.take(kept), found.batch)
    return reports


def _checked_size(candidates: RowSet, support: Ints, problems: int, session: Session) -> Size:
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
