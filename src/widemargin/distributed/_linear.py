"""LinearSVC and LinearSVR over partitions: by candidates if few rows have a loss, else by sums."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from widemargin import _core
from widemargin._common.context import Context
from widemargin._common.report import Reports
from widemargin._common.task import Classes, Task
from widemargin._common.types import Floats, Ints
from widemargin._linear.classes import LinearSolution, solve_classes
from widemargin._linear.local import LinearSolver as CoreSolver
from widemargin._linear.model import LinearModel, decide, relative_gaps
from widemargin._linear.settings import Contrast, LinearSettings
from widemargin._linear.trainer import LinearTrainer
from widemargin.distributed._losses import (
    WIDEST_HESSIAN,
    Design,
    LinearJudge,
    Loss,
    add_sums,
    measure,
)
from widemargin.distributed._newton import REMEMBERED_STEPS, Descent
from widemargin.distributed._rounds import (
    IMPRECISE,
    MAX_ITER,
    MAX_TIME,
    OPTIMAL,
    Attempt,
    Session,
    SupportTooLargeError,
    optimise,
)
from widemargin.distributed._rows import Rows
from widemargin.distributed._scan import Tally
from widemargin.distributed._survey import Dataset

# The candidates' share of tol. The rest is for rows outside them that barely have a loss.
INNER_SHARE = 0.25
# A support set of more samples' worth than this takes more passes to collect than to sum over.
MOST_SAMPLES = 4
# The first smoothing, relative to the margin or to a typical residual: near what the default tol
# needs. It is no less than a share of the targets' spread, or an exact fit would leave it nothing.
FIRST_SMOOTHING = 0.02
LEAST_FIRST_SMOOTHING = 1e-4


class SpreadLinearTrainer(LinearTrainer):
    def __init__(
        self, settings: LinearSettings, classes: Classes | None, data: Dataset, session: Session
    ) -> None:
        super().__init__(settings, data.shape, classes, 1, data.largest_target)
        self.data, self.session = data, session
        self.objective, self.options = settings.objective, settings.options
        self.class_factors = None if classes is None else classes.weights

    def absent_classes(self) -> Ints:
        factors = 1 if self.class_factors is None else self.class_factors
        return np.flatnonzero(self.data.class_totals * factors == 0)

    def solve(self, start: LinearModel | None, context: Context) -> LinearSolution:
        start = None if start is None else start._replace(multipliers=None)
        if self.class_factors is None:
            return self._solve([], start)
        return solve_classes(self._solve, self.data.class_totals, self.class_factors, False, start)

    def _solve(self, contrasts: Sequence[Contrast], start: LinearModel | None) -> LinearSolution:
        solver, context = LinearSolver(self, contrasts, start), self.session.context
        if not self._has_many_support_vectors(solver, context):
            try:
                reports = optimise(self.data, solver, self.data.sample, self.session)
                return LinearSolution(solver.model, reports)
            except SupportTooLargeError:
                # Without a Hessian, the losses that have a corner would take thousands of passes.
                summable = self.objective.squared or self.data.shape[1] <= WIDEST_HESSIAN
                if np.isinf(self.objective.C) or not summable:
                    raise
        return self._solve_by_sums(solver.losses, solver.model if start is None else start)

    def _has_many_support_vectors(self, solver: "LinearSolver", context: Context) -> bool:
        """Judged by the sample, weighted up to the whole. On wide data it can tell nothing."""
        data, sample = self.data, self.data.sample
        affordable = MOST_SAMPLES * len(sample)
        wide = data.shape[1] > WIDEST_HESSIAN
        if wide or np.isinf(self.objective.C) or data.weighted_rows <= affordable:
            return False
        labels = np.zeros(len(sample), np.intp) if data.reader.classes is None else sample.targets
        factors = data.class_totals[labels] / np.bincount(labels, sample.weights)[labels]
        support = solver.solve(replace(sample, weights=sample.weights * factors), context).support
        return len(support) / len(sample) * data.weighted_rows > affordable

    def _solve_by_sums(self, losses: Sequence[Loss], start: LinearModel) -> LinearSolution:
        design = self._design()
        centre = np.zeros(self.data.shape[1]) if design.centre is None else design.centre
        constants = (start.intercept + start.coef @ centre - design.level) / (design.constant or 1)
        points = np.column_stack([start.coef, constants * (design.constant > 0)])
        smoothing, width = self._first_smoothing(start), points.shape[1]
        reports = np.zeros(len(losses), _core.REPORT)
        # As many problems share each pass as the budget holds Hessians, or histories, for.
        vectors = width if width <= WIDEST_HESSIAN + 1 else 2 * REMEMBERED_STEPS
        together = max(self.session.support_budget // (8 * width * vectors), 1)
        for first in range(0, len(losses), together):
            group = slice(first, first + together)
            descents = [
                Descent(loss, point, smoothing, self.options.tol)
                for loss, point in zip(losses[group], points[group], strict=True)
            ]
            self._descend(design, descents, reports[group])
            points[group] = [descent.best_point for descent in descents]
        reports["kernel_scale"] = row_norms(self.data.sample.X, squared=True).max()
        coef = np.ascontiguousarray(points[:, :-1])
        intercept = design.constant * points[:, -1] + design.level - coef @ centre
        return LinearSolution(LinearModel(coef, intercept), reports)

    def _descend(self, design: Design, descents: Sequence[Descent], reports: Reports) -> None:
        searches = [descent.probes() for descent in descents]
        probes = {problem: next(search) for problem, search in enumerate(searches)}
        self._record(descents, reports)
        for _ in range(self.options.max_steps + 1):  # the first pass only measures the start
            if not probes or self.session.context.seconds_left() == 0:
                break
            results = self.data.reduce(partial(measure, design, list(probes.values())), add_sums)
            for problem, sums in zip(list(probes), results, strict=True):
                try:
                    probes[problem] = searches[problem].send(sums)
                except StopIteration:
                    reports["status"][problem] = IMPRECISE
                    del probes[problem]
                if descents[problem].is_optimal:
                    reports["status"][problem] = OPTIMAL
                    probes.pop(problem, None)
            self._record(descents, reports)
            self.session.show(
                f"{max(int(sums.rows) for sums in results):,} rows with a loss, "
                f"gap {relative_gaps(reports).max():.2g}, tol {self.options.tol:g}"
            )
        reports["status"][list(probes)] = (
            MAX_ITER if self.session.context.seconds_left() else MAX_TIME
        )

    @staticmethod
    def _record(descents: Sequence[Descent], reports: Reports) -> None:
        reports[["primal_objective", "dual_objective", "duality_gap", "steps"]] = [
            (each.primal, each.dual, each.gap, max(each.passes - 1, 0)) for each in descents
        ]

    def _design(self) -> Design:
        """A free intercept ignores a shift, and centred rows and targets keep their digits."""
        objective, sample = self.objective, self.data.sample
        if not (objective.free_intercept and objective.intercept_scaling > 0):
            return Design(objective.intercept_scaling)
        centre = None if sp.issparse(sample.X) else sample.X.mean(axis=0, dtype=np.float64)
        level = float(np.median(sample.targets)) if self.class_factors is None else 0.0
        return Design(1.0, centre, level)

    def _first_smoothing(self, start: LinearModel) -> float:
        if self.class_factors is not None:
            return FIRST_SMOOTHING
        sample = self.data.sample
        scores = decide(sample.X, start.coef, start.intercept, self.session.context)[:, 0]
        typical = np.abs(sample.targets - scores).mean()
        return float(
            max(FIRST_SMOOTHING * typical, LEAST_FIRST_SMOOTHING * sample.targets.std()) or 1
        )


class LinearSolver:
    measure = "gap"

    def __init__(
        self,
        trainer: SpreadLinearTrainer,
        contrasts: Sequence[Contrast],
        start: LinearModel | None,
    ) -> None:
        self.tol = trainer.options.tol
        problems: Sequence[Contrast | None] = contrasts or (None,)
        self.losses = [Loss(trainer.objective, contrast) for contrast in problems]
        self._objective, self._contrasts = trainer.objective, contrasts
        self._factors = trainer.class_factors
        self._options = trainer.options._replace(tol=INNER_SHARE * self.tol, multipliers=True)
        self._last = start
        self._numbers: Ints = np.empty(0, np.intp)  # of the rows that _last was solved on
        self._steps = np.zeros(1, np.int64)

    @property
    def model(self) -> LinearModel:
        assert self._last is not None
        return self._last._replace(multipliers=None)

    def solve(self, candidates: Rows, context: Context) -> Attempt:
        trainer = CoreSolver(self._objective, self._options, candidates.X)
        task = Task(candidates.weights, candidates.targets, self._factors)
        self._last, reports = trainer.solve(task, self._contrasts, context, self._start(candidates))
        self._numbers = candidates.numbers
        reports["steps"] = self._steps = np.maximum(self._steps, reports["steps"])
        assert self._last.multipliers is not None
        support = np.unique(self._last.multipliers.indices)
        return Attempt(LinearJudge(self.losses, self.model), support, reports)

    def _start(self, candidates: Rows) -> LinearModel | None:
        if self._last is None or self._last.multipliers is None:
            return self._last
        old = self._last.multipliers
        parts = (
            old.data,
            np.searchsorted(candidates.numbers, self._numbers[old.indices]),
            old.indptr,
        )
        return self._last._replace(multipliers=sp.csr_array(parts, (old.shape[0], len(candidates))))

    def extend(self, reports: Reports, inside: Tally, outside: Tally) -> Floats:
        """A gap within `tol` is a proof, however the solve on the candidates ended."""
        reports["primal_objective"] += outside.gap
        reports["duality_gap"] += outside.gap
        gaps = relative_gaps(reports)
        reports["status"][gaps <= self.tol] = OPTIMAL
        return gaps

    def leave_unmeasured(self, reports: Reports) -> None:
        reports["primal_objective"] = reports["duality_gap"] = np.inf
