"""Trains a linear machine on rows in memory, with the core's solvers."""

from collections.abc import Sequence

import numpy as np
import scipy

from widemargin import _core
from widemargin._common.calibration import NEVER_HELD_OUT, Calibration, assign_folds
from widemargin._common.context import Context
from widemargin._common.progress import counting_on
from widemargin._common.report import Reports, blank_reports
from widemargin._common.sparse import UsedColumns
from widemargin._common.task import Examples, Task
from widemargin._common.types import Ints, Matrix, Seed
from widemargin._linear.classes import LinearSolution, solve_classes
from widemargin._linear.model import LinearFit, LinearModel, decide, relative_gaps
from widemargin._linear.settings import Contrast, LinearOptions, LinearSettings, Objective
from widemargin._linear.trainer import LinearTrainer


class LinearSolver:
    """One objective on one checked X, for any number of tasks."""

    def __init__(self, objective: Objective, options: LinearOptions, X: Matrix) -> None:
        self.objective, self.options, self.shape = objective, options, X.shape
        # A hugely wide X goes to the core without its empty columns.
        used = UsedColumns.if_needed(X)
        self._X, self._columns = X, None
        if used is not None and len(used.columns) > 0:
            self._X, self._columns = used.compact(X)[:, : len(used.columns)], used.columns

    def solve(
        self,
        task: Task,
        contrasts: Sequence[Contrast],
        context: Context,
        start: LinearModel | None = None,
    ) -> LinearSolution:
        """One problem for each contrast; without any, a regression or Crammer and Singer's.

        The task's class weights are not applied: a contrast carries its own.
        """
        if start is not None and self._columns is not None:
            start = start._replace(coef=start.coef[:, self._columns])
        coef, intercept, parts, reports = _core.train_linear(
            self.objective, self._X, task, contrasts, start, self.options, context
        )
        if self._columns is not None:
            coef, compact = np.zeros((len(coef), self.shape[1])), coef
            coef[:, self._columns] = compact
        shape = len(coef), self.shape[0]
        multipliers = scipy.sparse.csr_array(parts, shape) if self.options.multipliers else None
        return LinearSolution(LinearModel(coef, intercept, multipliers), reports)


class LocalLinearTrainer(LinearTrainer):
    def __init__(self, settings: LinearSettings, examples: Examples) -> None:
        outputs, largest = len(examples.tasks), examples.largest_target()
        super().__init__(settings, examples.shape, examples.classes, outputs, largest)
        self.examples = examples
        self._solver = LinearSolver(settings.objective, settings.options, examples.X)

    def absent_classes(self) -> Ints:
        tasks = self.examples.tasks
        if self.classes is None:
            return np.empty(0, np.intp)
        present = tasks[0].present() if len(tasks) == 1 else [task.present()[1] for task in tasks]
        return np.flatnonzero(np.logical_not(present))

    def solve(self, start: LinearModel | None, context: Context) -> LinearSolution:
        tasks = self.examples.tasks
        if len(tasks) == 1:
            return self._solve_task(tasks[0], start, context)
        solutions = []
        for output, task in enumerate(tasks):
            own = None if start is None else start.take(np.arange(len(tasks)) == output)
            solutions.append(self._solve_task(task, own, counting_on(context, output)))
        models, reports = zip(*solutions, strict=True)
        coef, intercept, multipliers = zip(*models, strict=True)
        stacked = None if multipliers[0] is None else scipy.sparse.vstack(multipliers, "csr")
        model = LinearModel(np.vstack(coef), np.concatenate(intercept), stacked)
        return LinearSolution(model, np.concatenate(reports))

    def calibrate(
        self, fitted: LinearFit, seed: Seed, context: Context
    ) -> tuple[Calibration, Reports]:
        X, tasks = self.examples.X, self.examples.tasks
        whole = LinearModel(np.asarray(fitted.coef), np.zeros(self.functions) + fitted.intercept)
        own = np.arange(tasks[0].classes) if tasks[0].classes > 2 else np.array([1])
        sigmoids, reports = [], [blank_reports(0)]
        for output, task in enumerate(tasks):
            folds = assign_folds(task.labels, task.row_weights(), seed)
            scores, kept = np.zeros((len(folds), len(own))), task.row_weights() > 0
            for fold in np.unique(folds[kept]):
                model = whole.take(np.arange(self.functions) // len(own) == output)
                if fold != NEVER_HELD_OUT:
                    # Not from the full model: a start within tol would be kept, with all it saw.
                    others = task._replace(weights=np.where(folds == fold, 0, task.weights))
                    shown = counting_on(context, sum(map(len, reports)))
                    model, solved = self._solve_task(others, None, shown)
                    reports.append(solved)
                rows = np.flatnonzero((folds == fold) & kept)
                scores[rows] = decide(X[rows], model.coef, model.intercept, context)
            sigmoids.append(_core.fit_sigmoids(scores, task, own, context))
        slopes, offsets = np.hstack(sigmoids)
        return Calibration.of(slopes, offsets, tasks), np.concatenate(reports)

    def _solve_task(
        self, task: Task, start: LinearModel | None, context: Context
    ) -> LinearSolution:
        def solve(contrasts: Sequence[Contrast], start: LinearModel | None) -> LinearSolution:
            posed = _among_present(task) if task.classes and not contrasts else task
            return self._solver.solve(posed, contrasts, context, start)

        if task.class_weights is None:
            solution = solve([], start)
        elif task.classes == 2 and not (present := task.present()).all():
            solution = self._constant(1.0 if present[1] else -1.0)
        else:
            joint = self.settings.crammer_singer
            solution = solve_classes(solve, task.class_totals(), task.class_weights, joint, start)
        if context.on_progress is not None:
            context.on_progress(len(solution.reports), relative_gaps(solution.reports).max())
        return solution

    def _constant(self, score: float) -> LinearSolution:
        """For an indicator that has one value in all the rows."""
        rows, columns = self.shape
        multipliers = (
            scipy.sparse.csr_array((1, rows)) if self._solver.options.multipliers else None
        )
        model = LinearModel(np.zeros((1, columns)), np.array([score]), multipliers)
        return LinearSolution(model, np.zeros(1, _core.REPORT))


def _among_present(task: Task) -> Task:
    """With its class weights applied, and its classes renumbered without those that have none."""
    present = task.present()
    place = np.maximum(present.cumsum() - 1, 0)
    return Task(task.row_weights(), place[task.labels], np.ones(present.sum()))
