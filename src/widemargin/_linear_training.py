"""Runs the core's linear solvers, and gathers their answers into plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from widemargin import _core
from widemargin._cached import cached_property
from widemargin._config import Run
from widemargin._report import RawReports
from widemargin._sparse import UsedColumns
from widemargin._task import Task
from widemargin._types import Floats, Matrix

# As csrc/linear/problem.h orders them.
METHODS = ("automatic", "cholesky", "conjugate_gradients", "descent")
REST = -1


class Objective(NamedTuple):
    """See csrc/linear/train.h."""

    C: float
    epsilon: float = 0.0
    intercept_scaling: float = 1.0  # zero for no intercept
    squared: bool = False
    l1: bool = False
    free_intercept: bool = False


class Contrast(NamedTuple):
    """One class against another or the `REST`, with a factor on each side's weights."""

    positive: int
    negative: int
    positive_factor: float = 1.0
    negative_factor: float = 1.0


class LinearOptions(NamedTuple):
    tol: float
    max_steps: int
    method: str = "automatic"
    multipliers: bool = False  # whether to return them

    @property
    def code(self) -> int:
        return METHODS.index(self.method)


class LinearModel(NamedTuple):
    """One row for each output. Under the L2 penalty, the optimal `coef` is `multipliers @ X`."""

    coef: Floats
    intercept: Floats
    multipliers: Matrix | None = None  # CSR, outputs by training rows

    def take(self, outputs: NDArray[np.bool_]) -> "LinearModel":
        multipliers = None if self.multipliers is None else self.multipliers[outputs.nonzero()[0]]
        return LinearModel(self.coef[outputs], self.intercept[outputs], multipliers)


class LinearSolution(NamedTuple):
    model: LinearModel
    reports: RawReports


def decide(X: Matrix, coef: Matrix, intercept: Floats | float, run: Run) -> Floats:
    """Decision values, rows by outputs."""
    with np.errstate(over="ignore", invalid="ignore"):
        if sp.issparse(coef):
            products = X @ coef.T
            scores: Floats = products.toarray() if sp.issparse(products) else products
        else:
            scores = _core.linear_scores(X, np.atleast_2d(coef), run)
        scores = scores.reshape(X.shape[0], -1) + intercept
    if not np.isfinite(scores).all():
        raise ValueError("The decision values overflow: X is far beyond the training scale.")
    return scores


def present_classes(task: Task, factors: Floats) -> NDArray[np.bool_]:
    """Which classes have any weight."""
    return np.bincount(np.asarray(task.targets, np.intp), task.weights, task.classes) * factors > 0


@dataclass(frozen=True, eq=False)
class LinearTrainer:
    """One objective on one checked X, for any number of tasks."""

    objective: Objective
    X: Matrix
    options: LinearOptions
    class_factors: Floats | None = None  # needed for classes
    crammer_singer: bool = False

    def train(self, task: Task, run: Run, start: LinearModel | None = None) -> LinearSolution:
        """There is an output for each class, but only one for two classes or for a regression."""
        if task.classes == 0:
            solution = self.solve(task, [], run, start)
        elif task.classes == 2:
            solution = self._train_two(task, run, start)
        else:
            solution = self._train_many(task, run, start)
        if run.on_progress is not None:
            run.on_progress(len(solution.reports), relative_gaps(solution.reports).max())
        return solution

    def solve(
        self, task: Task, contrasts: Sequence[Contrast], run: Run, start: LinearModel | None = None
    ) -> LinearSolution:
        """One problem for each contrast; without any, a regression or Crammer and Singer's."""
        X, columns = self._source
        if start is not None and columns is not None:
            start = start._replace(coef=start.coef[:, columns])
        coef, intercept, parts, reports = _core.train_linear(
            self.objective, X, task, contrasts, start, self.options, run
        )
        if columns is not None:
            coef, compact = np.zeros((len(coef), self.X.shape[1])), coef
            coef[:, columns] = compact
        shape = len(coef), X.shape[0]
        multipliers = sp.csr_array(parts, shape) if self.options.multipliers else None
        return LinearSolution(LinearModel(coef, intercept, multipliers), reports)

    @cached_property
    def _source(self) -> tuple[Matrix, NDArray[np.intp] | None]:
        """X, without its empty columns if it is hugely wide, and the columns that are left."""
        used = UsedColumns.if_needed(self.X)
        if used is None or len(used.columns) == 0:
            return self.X, None
        return used.compact(self.X)[:, : len(used.columns)], used.columns

    def _train_two(self, task: Task, run: Run, start: LinearModel | None) -> LinearSolution:
        assert self.class_factors is not None
        # Crammer and Singer's two outputs are -w / 2 and w / 2: half the hinge problem at 2 C.
        scale = 2 if self.crammer_singer else 1
        negative, positive = scale * self.class_factors
        solution = self.solve(task, [Contrast(1, 0, positive, negative)], run, start)
        for name in ("primal_objective", "dual_objective", "duality_gap"):
            solution.reports[name] /= scale
        return solution

    def _train_many(self, task: Task, run: Run, start: LinearModel | None) -> LinearSolution:
        factors, labels = self.class_factors, np.asarray(task.targets, np.intp)
        assert factors is not None
        present = present_classes(task, factors)
        if start is not None:
            start = start.take(present)
        if self.crammer_singer:
            place = np.maximum(present.cumsum() - 1, 0)
            joint = Task(task.weights * factors[labels], place[labels], int(present.sum()))
            model, reports = self.solve(joint, [], run, start)
            return LinearSolution(_with_absent_classes(model, present), reports)

        classes = present.nonzero()[0].tolist()
        contrasts = [Contrast(own, REST, factors[own]) for own in classes]
        if present_classes(task, np.ones(task.classes)).sum() == 2:  # as if y had no others
            pairs = classes, classes[::-1]
            contrasts = [Contrast(own, other, factors[own], factors[other]) for own, other in pairs]
        model, solved = self.solve(task, contrasts, run, start)
        reports = np.zeros(task.classes, solved.dtype)
        reports[present] = solved
        return LinearSolution(_with_absent_classes(model, present), reports)


def relative_gaps(reports: RawReports) -> Floats:
    """The duality gaps over the primal objectives; 1 where a hard margin is not yet met."""
    gaps, primal = reports["duality_gap"], reports["primal_objective"]
    ratios: Floats = (gaps > 0).astype(np.float64)
    np.divide(gaps, primal, out=ratios, where=(primal > 0) & np.isfinite(primal))
    return ratios


def _with_absent_classes(model: LinearModel, present: NDArray[np.bool_]) -> LinearModel:
    """A class without weight scores 1 below the mean of the others, so it never wins."""
    if present.all():
        return model
    coef = np.tile(model.coef.mean(axis=0), (len(present), 1))
    intercept = np.full(len(present), model.intercept.mean() - 1)
    coef[present], intercept[present] = model.coef, model.intercept
    if model.multipliers is None:
        return LinearModel(coef, intercept)
    spread = sp.csr_array(sp.identity(len(present)))[:, present.nonzero()[0]]
    return LinearModel(coef, intercept, (spread @ model.multipliers).sorted_indices())
