"""One output's classes as problems for the linear solvers, and their answers as one model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy

from widemargin._common.pairs import REST
from widemargin._common.report import Reports
from widemargin._common.types import Bools, Floats
from widemargin._core import REPORT
from widemargin._linear.model import LinearModel
from widemargin._linear.settings import Contrast


class LinearSolution(NamedTuple):
    model: LinearModel
    reports: Reports


# One problem for each contrast, from a start; without any, Crammer and Singer's.
Solve: TypeAlias = Callable[[Sequence[Contrast], LinearModel | None], LinearSolution]


def between_two(factors: Floats) -> Contrast:
    return Contrast(1, 0, factors[1], factors[0])


def solve_classes(
    solve: Solve, totals: Floats, factors: Floats, crammer_singer: bool, start: LinearModel | None
) -> LinearSolution:
    """A function for each class, but one for two. `totals` are the classes' sample weights."""
    if len(totals) == 2:
        return solve([between_two(factors)], start)

    present = totals * factors > 0
    start = None if start is None else start.take(present)
    if crammer_singer:
        model, reports = solve([], start)
        return LinearSolution(_with_absent_classes(model, present), reports)
    classes = present.nonzero()[0].tolist()
    contrasts = [Contrast(own, REST, factors[own]) for own in classes]
    if np.count_nonzero(totals) == 2:  # as if y had no others
        both = classes, classes[::-1]
        contrasts = [Contrast(own, other, factors[own], factors[other]) for own, other in both]
    model, solved = solve(contrasts, start)
    if present.all():
        return LinearSolution(model, solved)
    reports = np.zeros(len(totals), REPORT)
    reports[present] = solved
    return LinearSolution(_with_absent_classes(model, present), reports)


def _with_absent_classes(model: LinearModel, present: Bools) -> LinearModel:
    """A class without weight scores 1 below the mean of the others, so it never wins."""
    if present.all():
        return model
    coef = np.tile(model.coef.mean(axis=0), (len(present), 1))
    intercept = np.full(len(present), model.intercept.mean() - 1)
    coef[present], intercept[present] = model.coef, model.intercept
    if model.multipliers is None:
        return LinearModel(coef, intercept)
    spread = scipy.sparse.csr_array(scipy.sparse.identity(len(present)))[:, present.nonzero()[0]]
    return LinearModel(coef, intercept, (spread @ model.multipliers).sorted_indices())
