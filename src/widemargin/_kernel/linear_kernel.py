"""What the linear kernel adds to a fit: a start from the linear solvers, and the intercept."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from widemargin._common import pairs
from widemargin._common.context import Context
from widemargin._common.report import Reports
from widemargin._common.rows import row_batches
from widemargin._common.sparse import Csr, dense, is_sparse
from widemargin._common.task import Task
from widemargin._common.types import Matrix
from widemargin._core import MachineKind, Status
from widemargin._kernel.model import KernelModel
from widemargin._kernel.settings import KernelSettings, Overrides
from widemargin._linear.local import LinearSolver
from widemargin._linear.settings import Contrast, LinearOptions, Objective

# At this duality gap the multipliers as a rule meet the kernel solver's tolerance as they are.
START_TOLERANCE = 1e-9
MOST_START_STEPS = 500
# The kernel solver is quick on few rows, and on few rows for each column, unless the problem is
# stiff: unless C times the rows' spread, which is about its steps for each row, is large.
LEAST_ROWS = 250
ROWS_A_COLUMN = 8
MANY_ROWS = 2000
MANY_ROWS_A_COLUMN = 40
LEAST_STIFFNESS = 300
MOST_COLUMNS = 1000
SAMPLE_ROWS = 200

EPSILON = np.finfo(np.float64).eps
NEGLIGIBLE = 1e-3  # of tol


def suits_linear_solvers(settings: KernelSettings, X: Matrix, task: Task) -> bool:
    machine, options = settings.machine, settings.options
    return (
        settings.kernel.name == "linear"
        and machine.kind in (MachineKind.c_svc, MachineKind.epsilon_svr)
        and not 0 <= options.max_steps < 2 * MOST_START_STEPS
        and options.overrides == Overrides()
        and _linear_start_pays(machine.C, X, task)
    )


def _linear_start_pays(C: float, X: Matrix, task: Task) -> bool:
    """Whether the linear solvers are likely to be the faster, by the size of an average problem."""
    weights = task.row_weights()
    rows, columns = np.count_nonzero(weights) / max(task.classes / 2, 1), X.shape[1]
    if rows < max(LEAST_ROWS, ROWS_A_COLUMN * columns) or columns > MOST_COLUMNS or np.isinf(C):
        return False
    if task.classes and not task.present().all():
        return False
    if rows >= max(MANY_ROWS, MANY_ROWS_A_COLUMN * columns):
        return True
    kept = np.flatnonzero(weights)
    sample = dense(X[kept[:: -(-len(kept) // SAMPLE_ROWS)]])
    with np.errstate(over="ignore", invalid="ignore"):
        stiffness = C * weights[kept].mean() * np.var(sample, axis=0, dtype=float).sum()
    return bool(stiffness >= LEAST_STIFFNESS)


def solve_from_linear_start(
    settings: KernelSettings,
    X: Matrix,
    task: Task,
    start: Csr | None,
    descend: Callable[[Csr | None, int], dict[str, Any]],
    context: Context,
) -> dict[str, Any]:
    """The linear solvers find multipliers, and the kernel solver, `descend`, verifies them."""
    if (
        start is not None
        and ((raw := descend(start, 0))["reports"]["status"] == Status.optimal).all()
    ):
        return raw
    machine, limit = settings.machine, settings.options.max_steps
    objective = Objective(machine.C, machine.epsilon, free_intercept=True)
    options = LinearOptions(START_TOLERANCE, MOST_START_STEPS, multipliers=True)
    contrasts = [Contrast(*sides) for sides in np.transpose(pairs.sides(task.classes)).tolist()]
    show = context.on_progress  # no problem is done until the kernel solver has verified it
    watched = context._replace(on_progress=show and (lambda _done, _gap: show(0, np.nan)))
    weighted = task._replace(weights=task.row_weights())
    try:
        model, reports = LinearSolver(objective, options, X).solve(weighted, contrasts, watched)
    except ValueError:  # the scale is beyond the linear solvers
        return descend(None, limit)
    steps = reports["steps"]
    raw = descend(Csr.of(model.multipliers), limit - int(steps.max()) if limit >= 0 else limit)
    raw["reports"]["steps"] += steps
    return raw


def align(model: KernelModel, scores: Csr, reports: Reports, tol: float) -> KernelModel:
    """Makes the model's own outputs those that the solver verified, and marks `reports`.

    The solver works on centred rows, and the model rounds its w in its own way. Far from zero, or
    between rows far apart, the distance magnifies that rounding. The intercept takes up the part
    that all the support vectors share; if the rest exceeds tol, the fit is imprecise.

    `scores` holds f, problems by support vectors; NaN where it is unknown.
    """
    rows = model.support_vectors
    rows = scipy.sparse.csr_array(rows) if is_sparse(rows) else rows
    with np.errstate(over="ignore", invalid="ignore"):
        reach = (rows * rows).sum(axis=1).max()
        if EPSILON * np.abs(model.coefficients.data).sum() * reach <= NEGLIGIBLE * tol:
            return model
        problems, weights = scores.rows, model.predictor.linear_weights
        # The intercept that each support vector asks for, and the rounding of that.
        wanted, slack = scores.data.copy(), np.empty(len(problems))
        for part in row_batches(len(problems), rows.size // rows.shape[0]):
            terms = weights[problems[part]] * rows[scores.indices[part]]
            wanted[part] -= terms.sum(axis=1)
            slack[part] = 4 * EPSILON * abs(terms).sum(axis=1)
        least, most = np.full((2, len(reports)), np.nan)
        np.fmax.at(least, problems, wanted - slack)
        np.fmin.at(most, problems, wanted + slack)
        middle = least / 2 + most / 2
        apart = least - most > tol
    reports["status"][apart & (reports["status"] == Status.optimal)] = Status.imprecise
    return replace(model, intercept=np.where(np.isfinite(middle), middle, model.intercept))
