"""Trains a linear machine on rows in memory, with the core's solvers."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import scipy

from widemargin import _core
from widemargin._common.calibration import NEVER_HELD_OUT, Calibration, assign_folds
from widemargin._common.context import Context
from widemargin._common.progress import counting_on
from widemargin._common.report import OBJECTIVES, Reports, blank_reports, relative_gaps
from widemargin._common.sparse import UsedColumns
from widemargin._common.task import Examples, Task
from widemargin._common.types import Ints, Matrix, Seed
from widemargin._linear.classes import LinearSolution, between_two, solve_classes
from widemargin._linear.model import LinearFit, LinearModel, decide
from widemargin._linear.settings import Contrast, LinearOptions, LinearSettings, Objective
from widemargin._linear.trainer import LinearTrainer

Job: TypeAlias = tuple[Task, Sequence[Contrast]]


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
        return self.solve_all([(task, contrasts)], context, start)

    def solve_all(
        self, jobs: Sequence[Job], context: Context, start: LinearModel | None = None
    ) -> LinearSolution:
        """Side by side, with the functions of one job after those of another."""
        if start is not None and self._columns is not None:
            start = start._replace(coef=start.coef[:, self._columns])
        coef, intercept, parts, reports = _core.train_linear(
            self.objective, self._X, jobs, start, self.options, context
        )
        if self._columns is not None:
            coef, compact = np.zeros((len(coef), self.shape[1]), order="F"), coef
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
        return self._solve(self.examples.tasks, start, context)

    def calibrate(
        self, fitted: LinearFit, seed: Seed, context: Context
    ) -> tuple[Calibration, Reports]:
        X, tasks = self.examples.X, self.examples.tasks
        own = np.arange(tasks[0].classes) if tasks[0].classes > 2 else np.array([1])
        weighted = tasks[0].weights > 0
        whole = np.zeros((X.shape[0], self.functions))  # kept for the rows that no fold holds out
        whole[weighted] = decide(
            X if weighted.all() else X[weighted], fitted.coef, fitted.intercept, context
        )
        sigmoids, reports = [], [blank_reports(0)]
        for task, scores in zip(tasks, np.hsplit(whole, len(tasks)), strict=True):
            folds = assign_folds(task.labels, task.row_weights(), seed)
            held = [folds == fold for fold in np.unique(folds[folds != NEVER_HELD_OUT])]
            # With one function, the folds are solved in parallel; with several, a fold's own are.
            for batch in [held] if held and len(own) == 1 else [[rows] for rows in held]:
                if context.seconds_left() == 0:
                    scores[np.any(batch, axis=0)] = np.nan
                    reports.append(blank_reports(len(batch) * len(own)))
                    reports[-1]["status"] = _core.Status.max_time
                    continue
                others = [task._replace(weights=np.where(rows, 0, task.weights)) for rows in batch]
                # No warm start: the full model has seen the held-out rows, and might be kept.
                shown = counting_on(context, sum(map(len, reports)))
                (coef, intercept, _), solved = self._solve(others, None, shown)
                reports.append(solved)
                parts = np.arange(len(coef)).reshape(len(batch), -1)
                for rows, part in zip(batch, parts, strict=True):
                    scores[rows] = decide(X[rows], coef[part], intercept[part], context)
            sigmoids.append(_core.fit_sigmoids(scores, task, own, context))
        slopes, offsets = np.hstack(sigmoids)
        return Calibration.of(slopes, offsets, tasks), np.concatenate(reports)

    def _solve(
        self, tasks: Sequence[Task], start: LinearModel | None, context: Context
    ) -> LinearSolution:
        """Regressions, tasks of two classes, or one task of more."""
        task, joint = tasks[0], self.settings.crammer_singer

        def solve(contrasts: Sequence[Contrast], start: LinearModel | None) -> LinearSolution:
            posed = task if contrasts else _among_present(task)
            return self._solver.solve(posed, contrasts, context, start)

        if task.class_weights is not None and task.classes > 2:
            solution = solve_classes(solve, task.class_totals(), task.class_weights, joint, start)
        else:
            # Crammer-Singer's two functions are -w / 2 and w / 2: half the hinge problem at 2 C.
            scale = 2 if joint else 1
            jobs = [(task, _two_sides(task, scale)) for task in tasks]
            solution = self._solver.solve_all(jobs, context, start)
            for name in OBJECTIVES if joint else ():
                solution.reports[name] /= scale
        if context.on_progress is not None:
            context.on_progress(len(solution.reports), relative_gaps(solution.reports).max())
        return solution


def _two_sides(task: Task, scale: float) -> list[Contrast]:
    return [] if task.class_weights is None else [between_two(scale * task.class_weights)]


def _among_present(task: Task) -> Task:
    """With its class weights applied, and its classes renumbered without those that have none."""
    present = task.present()
    place = np.maximum(present.cumsum() - 1, 0)
    return Task(task.row_weights(), place[task.labels], np.ones(present.sum()))
