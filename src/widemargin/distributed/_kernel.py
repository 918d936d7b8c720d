"""SVC and SVR over partitions."""

from dataclasses import replace
from math import nan
from typing import Any

import numpy as np

from widemargin._common.context import Context
from widemargin._common.report import Reports
from widemargin._common.sparse import Csr
from widemargin._common.task import Examples, Task
from widemargin._common.types import Floats, Ints
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.local import LocalKernelTrainer
from widemargin._kernel.settings import KernelSettings
from widemargin._kernel.trainer import KernelTrainer, Solution, as_start
from widemargin.distributed._capped import solve_capped
from widemargin.distributed._first_pass import Dataset
from widemargin.distributed._rounds import Driver, GapSums, loss_table, optimise
from widemargin.distributed._rows import RowSet, stack, union


class DaskKernelTrainer(KernelTrainer):
    def __init__(self, settings: KernelSettings, data: Dataset, driver: Driver) -> None:
        super().__init__(settings, data.shape, data.classes, 1, data.largest_target)
        self.data, self.driver = data, driver

    def variance(self, context: Context) -> float | None:
        return self.data.variance

    def solve(self, kernel: Kernel, start: Csr | None, context: Context) -> Solution:
        data, settings = self.data, self.settings._replace(kernel=kernel)
        if 0 < settings.machine.max_support < data.class_rows.sum():
            model, reports = solve_capped(data, settings, self.driver)
        else:
            if start is not None:  # a pass fetches its support vectors
                numbers = np.unique(start.indices)
                support = data.reduce(lambda rows: rows.take(np.isin(rows.numbers, numbers)), stack)
                data = data._replace(sample=union(data.sample, support))
            solver = KernelCandidateSolver(self, kernel, start)
            reports, model = optimise(data, solver, self.driver), solver.model
        width = np.int32 if self.shape[0] < 2**31 else np.int64
        return Solution(replace(model, support=model.support.astype(width)), reports)


class KernelCandidateSolver:
    model: Any

    def __init__(self, trainer: DaskKernelTrainer, kernel: Kernel, start: Csr | None) -> None:
        self.tol, self.measure = trainer.tol, trainer.measure
        # The intercept is midway between the candidates' extreme slopes, at most tol apart.
        self.allowance = self.tol / 2
        self.unmeasured = dict.fromkeys(("kkt_violation", "primal_objective", "duality_gap"), nan)
        self._trainer, self._kernel, self._start = trainer, kernel, start
        self._steps = np.zeros(1, np.int64)
        machine, (_, *sides) = trainer.settings.machine, trainer.problems
        factors = trainer.data.class_factors
        contrasts = [] if factors is None else list(np.vstack([sides, factors[np.array(sides)]]).T)
        self.losses = loss_table(machine.C, machine.epsilon, False, contrasts)

    def solve(self, candidates: RowSet, context: Context) -> tuple[Ints, Reports]:
        settings, start = self._trainer.settings, self._start
        if settings.options.max_steps >= 0:
            left = max(settings.options.max_steps - int(self._steps.max()), 0)
            settings = settings._replace(options=settings.options._replace(max_steps=left))
        if start is not None:
            places = np.searchsorted(candidates.numbers, start.indices)
            start = start._replace(indices=places, shape=(start.shape[0], len(candidates)))
        task = Task(candidates.weights, candidates.targets, self._trainer.data.class_factors)
        local = LocalKernelTrainer(settings, Examples(candidates.X, [task], self._trainer.classes))
        model, reports = solution = local.solve(self._kernel, start, context)
        local.refuse_failure(solution)
        reports["steps"] = self._steps = self._steps + reports["steps"]
        self.model = replace(model, support=candidates.numbers[model.support])
        self._start = as_start(self.model, self._trainer.shape[0])
        return model.support, reports

    def extend(self, reports: Reports, inside: GapSums, outside: GapSums) -> Floats:
        """The intercept is the multiplier of the coefficients' sum, so it too must fit all rows."""
        dual, gap, least_raise, greatest_lower = GapSums.total([inside, outside])
        reports["dual_objective"], reports["duality_gap"] = dual, gap
        reports["primal_objective"] = dual + gap
        reports["kkt_violation"] = np.maximum(greatest_lower, 0) - np.minimum(least_raise, 0)
        return reports["kkt_violation"]
