"""LinearSVC and LinearSVR over partitions: by candidates if few rows have a loss, else by sums."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin._common.context import Context
from widemargin._common.report import Reports, relative_gaps
from widemargin._common.task import Task
from widemargin._common.types import Floats, Ints
from widemargin._core import Status
from widemargin._linear.classes import LinearSolution, solve_classes
from widemargin._linear.local import LinearSolver
from widemargin._linear.model import LinearModel
from widemargin._linear.settings import Contrast, LinearSettings
from widemargin._linear.trainer import LinearTrainer
from widemargin.distributed._first_pass import Dataset
from widemargin.distributed._rounds import (
    Driver,
    GapSums,
    SupportTooLargeError,
    loss_table,
    optimise,
)
from widemargin.distributed._rows import RowSet
from widemargin.distributed._sums import WIDEST_HESSIAN, reach_of, solve_by_sums

# The candidates' fraction of tol. The rest is for rows outside them that barely have a loss.
INNER_FRACTION = 0.25
# A support set of more samples' worth than this takes more passes to collect than to sum over.
MOST_SAMPLES = 4


class DaskLinearTrainer(LinearTrainer):
    def __init__(self, settings: LinearSettings, data: Dataset, driver: Driver) -> None:
        super().__init__(settings, data.shape, data.classes, 1, data.largest_target)
        self.data, self.driver = data, driver

    def absent_classes(self) -> Ints:
        factors = 1 if self.data.class_factors is None else self.data.class_factors
        return np.flatnonzero(self.data.class_totals * factors == 0)

    def solve(self, start: LinearModel | None, context: Context) -> LinearSolution:
        start = None if start is None else start._replace(multipliers=None)
        if (factors := self.data.class_factors) is None:
            return self._solve([], start)
        return solve_classes(self._solve, self.data.class_totals, factors, False, start)

    def _solve(self, contrasts: Sequence[Contrast], start: LinearModel | None) -> LinearSolution:
        objective, solver = self.settings.objective, LinearCandidateSolver(self, contrasts, start)
        soft, narrow = np.isfinite(objective.C), self.shape[1] <= WIDEST_HESSIAN
        if not (soft and narrow and self._has_many_support_vectors(solver)):
            try:
                reports = optimise(self.data, solver, self.driver)
                return LinearSolution(solver.model, reports)
            except SupportTooLargeError:
                # Without a Hessian, the losses that have a corner would take thousands of passes.
                if not (soft and (narrow or objective.squared)):
                    raise
        start = solver.model if start is None else start
        return solve_by_sums(self.data, self.settings, solver.losses, start, self.driver)

    def _has_many_support_vectors(self, solver: "LinearCandidateSolver") -> bool:
        """Estimated from the sample, weighted up to the whole."""
        rows, sample = self.data.class_rows.sum(), self.data.sample
        if rows <= MOST_SAMPLES * len(sample):
            return False
        support, _ = solver.solve(self.data.weighted_up(sample), self.driver.context)
        return bool(len(support) / len(sample) * rows > MOST_SAMPLES * len(sample))


class LinearCandidateSolver:
    model: Any
    allowance = 0.0

    def __init__(
        self, trainer: DaskLinearTrainer, contrasts: Sequence[Contrast], start: LinearModel | None
    ) -> None:
        objective = trainer.settings.objective
        self.tol, self.measure = trainer.tol, trainer.measure
        self.unmeasured = dict.fromkeys(("primal_objective", "duality_gap"), np.inf)
        self.losses = loss_table(objective.C, objective.epsilon, objective.squared, contrasts)
        self._trainer, self._contrasts, self._start = trainer, contrasts, start
        self._numbers: Ints = np.empty(0, np.intp)  # of the rows that _start was solved on
        self._steps = np.zeros(1, np.int64)

    def solve(self, candidates: RowSet, context: Context) -> tuple[Ints, Reports]:
        settings, start = self._trainer.settings, self._start
        if start is not None and (old := start.multipliers) is not None:
            places = np.searchsorted(candidates.numbers, self._numbers[old.indices])
            moved = sp.csr_array((old.data, places, old.indptr), (old.shape[0], len(candidates)))
            start = start._replace(multipliers=moved)
        options = settings.options._replace(tol=INNER_FRACTION * self.tol, multipliers=True)
        task = Task(candidates.weights, candidates.targets, self._trainer.data.class_factors)
        local = LinearSolver(settings.objective, options, candidates.X)
        solved, reports = local.solve(task, self._contrasts, context, start)
        assert solved.multipliers is not None
        self._start, self._numbers = solved, candidates.numbers
        self.model = solved._replace(multipliers=None)
        reports["steps"] = self._steps = np.maximum(self._steps, reports["steps"])
        return np.unique(solved.multipliers.indices), reports

    def extend(self, reports: Reports, inside: GapSums, outside: GapSums) -> Floats:
        """A gap within `tol` is a proof, however the solve on the candidates ended."""
        reports["primal_objective"] += outside.gap
        reports["duality_gap"] += outside.gap
        gaps, data = relative_gaps(reports), self._trainer.data
        if data.largest_target > reach_of(data.sample.targets, self._trainer.settings.objective):
            # Far targets would hide any other loss, but the penalty is a part of the rest.
            gaps[outside.gap > self.tol * np.square(self.model.coef).sum() / 2] = 1
        reports["status"][gaps <= self.tol] = Status.optimal
        return gaps
