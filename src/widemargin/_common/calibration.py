"""Fits a sigmoid for each decision function, on the scores of held-out rows."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from widemargin._common.context import Context
from widemargin._common.pairs import REST, Problems
from widemargin._common.platt import FOLDS, NEVER_HELD_OUT, assign_folds, fit_sigmoid
from widemargin._common.progress import counting_on
from widemargin._common.report import Reports, blank_reports
from widemargin._common.task import Task
from widemargin._common.types import Bools, Floats, Ints, Seed

# For a function with no rows on one side, which is the constant 1 or -1: all but certain.
CERTAIN_SLOPE = -40.0

# One model's scores of some rows, in each problem that the row is in. That is every problem of a
# model whose negative side is the rest, and otherwise its pairs with each other class, in order.
Scorer: TypeAlias = Callable[[Ints], Floats]


class Calibration(NamedTuple):
    """P(a function's positive side) = 1 / (1 + exp(slope f + offset))."""

    slopes: Floats
    offsets: Floats
    present: Bools  # by class: whether it had any weight
    converged: bool = True  # whether every fold reached tol
    decides: bool = False  # a model stored in format 1 predicts its most probable class


def calibrate(
    task: Task,
    problems: Problems,
    whole: Scorer,
    train: Callable[[Task, Context], tuple[Scorer, Reports]],
    seed: Seed,
    context: Context,
) -> tuple[Calibration, Reports]:
    """For one output. `whole` is its model of all the rows. Also return the folds' reports."""
    folds = assign_folds(task.labels, task.row_weights(), seed)
    by_pairs = problems.negative[0] != REST
    scores = np.zeros((len(folds), task.classes - 1 if by_pairs else len(problems.negative)))
    reports, kept = [blank_reports(0)], task.row_weights() > 0
    for fold in (NEVER_HELD_OUT, *range(FOLDS)):
        rows, scorer = np.flatnonzero((folds == fold) & kept), whole
        if len(rows) == 0:
            continue
        if fold != NEVER_HELD_OUT:
            others = task._replace(weights=np.where(folds == fold, 0, task.weights))
            scorer, solved = train(others, counting_on(context, sum(map(len, reports))))
            reports.append(solved)
        scores[rows] = scorer(rows)
    return _fit_sigmoids(scores, task, problems), np.concatenate(reports)


def _fit_sigmoids(scores: Floats, task: Task, problems: Problems) -> Calibration:
    """Class weights move a boundary on purpose, but a probability estimates a frequency."""
    labels, kept = task.labels, task.row_weights() > 0
    members = [np.flatnonzero((labels == label) & kept) for label in range(task.classes)]
    sigmoids = np.tile([CERTAIN_SLOPE, 0.0], (len(problems.output), 1))
    for problem, (own, other) in enumerate(zip(problems.positive, problems.negative, strict=True)):
        above = members[own]
        below = np.flatnonzero((labels != own) & kept) if other == REST else members[other]
        if len(above) == 0 or len(below) == 0:
            continue
        columns = (problem,) * 2 if other == REST else (other - (other > own), own - (own > other))
        values = np.concatenate([scores[above, columns[0]], scores[below, columns[1]]])
        rows = np.concatenate([above, below])
        sigmoids[problem] = fit_sigmoid(values, labels[rows] == own, task.weights[rows])
    slopes, offsets = sigmoids.T.copy()
    return Calibration(slopes, offsets, task.present())


def join(outputs: list[tuple[Calibration, Reports]]) -> tuple[Calibration, Reports]:
    """The calibration of an indicator matrix, from those of its columns."""
    if len(outputs) == 1:
        return outputs[0]
    parts, reports = zip(*outputs, strict=True)
    slopes, offsets = (np.concatenate([part[field] for part in parts]) for field in (0, 1))
    return Calibration(slopes, offsets, np.ones(2, bool)), np.concatenate(reports)
