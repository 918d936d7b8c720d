"""Trains a kernel machine on rows in memory, with the core's solver."""

from functools import partial
from typing import Any

import numpy as np

from widemargin import _core
from widemargin._common import pairs
from widemargin._common.cached import cached_property
from widemargin._common.calibration import Calibration, Scorer, calibrate, join
from widemargin._common.context import Context
from widemargin._common.progress import counting_on
from widemargin._common.report import Reports
from widemargin._common.rows import take_rows
from widemargin._common.sparse import Csr, UsedColumns
from widemargin._common.task import Examples, Task
from widemargin._common.types import Data, Ints, Seed
from widemargin._core import MachineKind
from widemargin._kernel.checkpoint import open_checkpoints
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.linear_kernel import align, solve_from_linear_start, suits_linear_solvers
from widemargin._kernel.model import KernelFit, KernelModel
from widemargin._kernel.settings import KernelSettings
from widemargin._kernel.trainer import KernelTrainer, Solution, as_start

LEAST_ONE_CLASS_SUM = 1e-250  # of the coefficients


class LocalKernelTrainer(KernelTrainer):
    def __init__(self, settings: KernelSettings, examples: Examples) -> None:
        outputs, largest = len(examples.tasks), examples.largest_target()
        super().__init__(settings, examples.shape, examples.classes, outputs, largest)
        self.examples = examples

    def train(self, previous: KernelFit | None, context: Context) -> KernelFit:
        options, saved = self.settings.options, previous.checkpoint if previous else None
        if not options.resumable or (saved is None and context.seconds_left() == np.inf):
            return super().train(previous, context)
        checkpoints = open_checkpoints(saved, self.examples.X, self.settings)
        self.settings = self.settings._replace(options=options._replace(checkpoints=checkpoints))
        fitted = super().train(previous, context)
        return fitted._replace(checkpoint=checkpoints.take() if checkpoints else None)

    def variance(self, context: Context) -> float | None:
        X, weights = self.examples.X, self.examples.tasks[0].weights
        variance = _core.weighted_variance(X, weights, context)
        if variance == 0 and (rows := X[weights > 0]).min() == rows.max():
            return None
        return variance

    def solve(self, kernel: Kernel, start: Csr | None, context: Context) -> Solution:
        self._refuse_infeasible()
        return self._solve_tasks(kernel, self.examples.tasks, start, context)

    def calibrate(
        self, fitted: KernelFit, seed: Seed, context: Context
    ) -> tuple[Calibration, Reports]:
        X, model = self.examples.X, fitted.model

        def scorer(scoring: KernelModel, task: Task, first: int = 0) -> Scorer:
            def score(rows: Ints) -> Any:
                own = first + pairs.own_pairs(task.labels[rows], task.classes)[0]
                return scoring.own_scores(take_rows(X, rows), own, context)

            return score

        def train(start: Csr, task: Task, shown: Context) -> tuple[Scorer, Reports]:
            solution = self._solve_tasks(model.kernel, [task], start, shown)
            return scorer(solution.model, task), solution.reports

        outputs: list[tuple[Calibration, Reports]] = []
        starts = _split(as_start(model, self.shape[0]), len(self.examples.tasks))
        for output, (task, start) in enumerate(zip(self.examples.tasks, starts, strict=True)):
            problems, whole = pairs.one_vs_one(task.classes), scorer(model, task, output)
            shown = counting_on(context, sum(len(reports) for _, reports in outputs))
            outputs.append(calibrate(task, problems, whole, partial(train, start), seed, shown))
        return join(outputs)

    def _refuse_infeasible(self) -> None:
        machine = self.settings.machine
        if machine.kind == MachineKind.one_class:
            if machine.nu * self.examples.tasks[0].weights.sum() < LEAST_ONE_CLASS_SUM:
                raise ValueError(
                    f"nu * sum(sample_weight) is below {LEAST_ONE_CLASS_SUM:g}, so the decision "
                    "values would underflow float64. Scale the weights up; that changes no "
                    "prediction."
                )
        elif machine.kind == MachineKind.nu_svc and self.classes is not None:
            limits = [largest_feasible_nu(task) for task in self.examples.tasks]
            largest, light, heavy = min(limits)
            if machine.nu > largest * (1 + 1e-12):
                unit = 10.0 ** (np.floor(np.log10(largest)) - 5)
                shown = np.floor(largest / unit * (1 + 1e-13)) * unit  # rounded down, so it works
                where = f" for label {limits.index(min(limits))}" if len(limits) > 1 else ""
                raise ValueError(
                    f"nu={machine.nu} is infeasible{where}: class {self.classes.labels[light]} has "
                    f"too little weight beside class {self.classes.labels[heavy]}. The largest "
                    f"feasible nu is {shown:.6g}; class_weight='balanced' allows any."
                )

    def _solve_tasks(
        self, kernel: Kernel, tasks: list[Task], start: Csr | None, context: Context
    ) -> Solution:
        starts = [None] * len(tasks) if start is None else _split(start, len(tasks))
        solved = [
            self.solve_task(kernel, task, start, counting_on(context, output))
            for output, (task, start) in enumerate(zip(tasks, starts, strict=True))
        ]
        raw = solved[0]
        if len(solved) > 1:
            names = "samples", "coefficients", "scores", "intercepts", "reports"
            raw = {name: np.concatenate([each[name] for each in solved]) for name in names}
            raw["row_start"] = np.cumsum([0, *(len(each["samples"]) for each in solved)])
        reports = raw["reports"]
        if context.on_progress is not None:
            context.on_progress(len(reports), reports["kkt_violation"].max())

        rows, voting = self.shape[0], tasks[0].classes if len(tasks) == 1 else 0
        support = np.flatnonzero(np.bincount(raw["samples"], minlength=rows))
        n_support = np.array([len(support)])
        if voting:
            support = support[np.argsort(tasks[0].labels[support], kind="stable")]
            n_support = np.bincount(tasks[0].labels[support], minlength=voting)
        place = np.empty(rows, np.intp)
        place[support] = np.arange(len(support))
        shape = len(reports), len(support)
        unsorted = Csr(raw["coefficients"], place[raw["samples"]], raw["row_start"], shape)
        model = KernelModel(
            kernel,
            pairs.one_vs_one(tasks[0].classes, len(tasks)),
            support.astype(np.int32 if rows < 2**31 else np.int64),
            support_vectors(self.examples.X, kernel, support),
            n_support.astype(np.int32),
            Csr.of_entries(unsorted.data, unsorted.rows, unsorted.indices, shape),
            raw["intercepts"],
            reports["squared_norm"].copy() if kernel.spec.is_given else None,
        )
        if len(raw["scores"]) > 0:
            model = align(model, unsorted._replace(data=raw["scores"]), reports, self.tol)
        return Solution(model, reports)

    def solve_task(
        self, kernel: Kernel, task: Task, start: Csr | None, context: Context
    ) -> dict[str, Any]:
        machine, options = self.settings.machine, self.settings.options

        def descend(start: Csr | None, max_steps: int) -> dict[str, Any]:
            limited = options._replace(max_steps=max_steps)
            return _core.train(machine, kernel, self._source, task, start, limited, context)

        if suits_linear_solvers(self.settings, self._source, task):
            return solve_from_linear_start(
                self.settings, self._source, task, start, descend, context
            )
        return descend(start, options.max_steps)

    @cached_property
    def _source(self) -> Data:
        """X as the core takes it; for a callable kernel, a function of two lists of rows."""
        X, kernel = self.examples.X, self.settings.kernel
        if kernel.function is not None:
            return lambda left, right: kernel.call(take_rows(X, left), take_rows(X, right))
        columns = UsedColumns.if_needed(X)
        return columns.compact(X) if columns else X


def support_vectors(X: Data, kernel: Kernel, support: Ints) -> Data:
    if kernel.name == "precomputed":
        return np.empty((0, 0))
    vectors = take_rows(X, support)
    return vectors if kernel.spec.is_given else vectors.astype(np.float64, copy=False)


def largest_feasible_nu(task: Task) -> tuple[float, int, int]:
    """For nu classification, with the lightest and the heaviest class, whose pair sets it."""
    totals = np.bincount(task.labels, task.row_weights())
    light, heavy = int(np.where(totals > 0, totals, np.inf).argmin()), int(totals.argmax())
    return float(2 * totals[light] / (totals[light] + totals[heavy])), light, heavy


def _split(start: Csr, outputs: int) -> list[Csr]:
    if outputs == 1:
        return [start]
    return [Csr.of(start.to_scipy()[[output]]) for output in range(outputs)]
