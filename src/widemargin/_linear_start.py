"""A start for the kernel solver under the linear kernel, from the linear solvers."""

import numpy as np
import scipy.sparse as sp

from widemargin import _pairs
from widemargin._config import Run
from widemargin._linear_training import (
    Contrast,
    LinearOptions,
    LinearTrainer,
    Objective,
    present_classes,
)
from widemargin._task import Task
from widemargin._types import Ints, Matrix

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


def linear_start_pays(C: float, X: Matrix, task: Task) -> bool:
    """Whether the linear solvers are likely to be the faster, by the size of an average problem."""
    rows, columns = np.count_nonzero(task.weights) / max(task.classes / 2, 1), X.shape[1]
    if rows < max(LEAST_ROWS, ROWS_A_COLUMN * columns) or columns > MOST_COLUMNS or np.isinf(C):
        return False
    if task.classes and not present_classes(task, np.ones(task.classes)).all():
        return False
    if rows >= max(MANY_ROWS, MANY_ROWS_A_COLUMN * columns):
        return True
    kept = np.flatnonzero(task.weights)
    sample = X[kept[:: -(-len(kept) // SAMPLE_ROWS)]]
    with np.errstate(over="ignore", invalid="ignore"):
        spread = np.var(sample.toarray() if sp.issparse(X) else sample, axis=0, dtype=float).sum()
        stiffness = C * task.weights[kept].mean() * spread
    return bool(stiffness >= LEAST_STIFFNESS)


def linear_start(
    C: float, epsilon: float, X: Matrix, task: Task, run: Run
) -> tuple[Matrix | None, Ints]:
    """The multipliers, problems by rows, and each problem's steps. None if the scale is extreme."""
    sides = np.transpose(_pairs.sides(task.classes)).tolist()
    contrasts = [Contrast(positive, negative) for positive, negative in sides]
    options = LinearOptions(START_TOLERANCE, MOST_START_STEPS, multipliers=True)
    trainer = LinearTrainer(Objective(C, epsilon, free_intercept=True), X, options)
    show = run.on_progress  # no problem is done until the kernel solver has verified it
    watched = run._replace(on_progress=show and (lambda _done, _gap: show(0, np.nan)))
    try:
        model, reports = trainer.solve(task, contrasts, watched)
    except ValueError:
        return None, np.zeros(_pairs.pair_count(task.classes), np.intp)
    return model.multipliers, reports["steps"]
