"""LinearSVC and LinearSVR over partitions: by candidates if few rows have a loss, else by sums."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from widemargin import _core
from widemargin._config import Run
from widemargin._linear_classifier import LinearSVC
from widemargin._linear_machine import ADVICE, LARGEST_VALUE, LinearMachine, linear_report
from widemargin._linear_training import (
    Contrast,
    LinearModel,
    LinearSolution,
    LinearTrainer,
    decide,
    relative_gaps,
)
from widemargin._report import RawReports, shortfalls
from widemargin._task import Task
from widemargin._types import Floats, Ints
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


def fit_linear(estimator: LinearMachine, data: Dataset, session: Session) -> list[str]:
    """Set the fitted attributes, and return the warnings."""
    if data.largest_target > LARGEST_VALUE:
        raise ValueError(f"y exceeds {LARGEST_VALUE:g}, too large a scale; scale the targets.")
    factors, classes = None, 0
    if isinstance(estimator, LinearSVC):
        factors, classes = estimator.class_weight_, len(estimator.classes_)
        estimator._by_pairs = False
        estimator._absent = np.flatnonzero(data.class_totals * factors == 0)
    trainer = SpreadTrainer(
        estimator._objective(), None, estimator._options(), factors, data=data, session=session
    )
    start = estimator._warm_start(classes if classes > 2 else 1, 0, data.shape[1])
    # One row for each class is all that it takes to pose the problems.
    solution = trainer.train(
        Task(data.class_totals, np.arange(classes), classes), session.run, start
    )
    estimator._refuse_failure(solution)
    estimator._adopt(solution.model, linear_report(solution.reports))
    return shortfalls(solution.reports, type(estimator).__name__, estimator.tol, ADVICE)


@dataclass(frozen=True, eq=False)
class SpreadTrainer(LinearTrainer):
    """Poses the problems as its base does, and solves them over partitions."""

    data: Dataset = field(kw_only=True)
    session: Session = field(kw_only=True)

    def solve(
        self, task: Task, contrasts: Sequence[Contrast], run: Run, start: LinearModel | None = None
    ) -> LinearSolution:
        solver = LinearSolver(self, contrasts, task.classes, start)
        if not self._has_many_support_vectors(solver, run):
            try:
                reports = optimise(self.data, solver, self.data.sample, self.session)
                return LinearSolution(solver.model, reports)
            except SupportTooLargeError:
                # Without a Hessian, the losses that have a corner would take thousands of passes.
                summable = self.objective.squared or self.data.shape[1] <= WIDEST_HESSIAN
                if np.isinf(self.objective.C) or not summable:
                    raise
        return self._solve_by_sums(solver.losses, solver.model if start is None else start)

    def _has_many_support_vectors(self, solver: "LinearSolver", run: Run) -> bool:
        """Judged by the sample, weighted up to the whole. On wide data it can tell nothing."""
        data, sample = self.data, self.data.sample
        affordable = MOST_SAMPLES * len(sample)
        wide = data.shape[1] > WIDEST_HESSIAN
        if wide or np.isinf(self.objective.C) or data.weighted_rows <= affordable:
            return False
        labels = np.zeros(len(sample), np.intp) if data.reader.classes is None else sample.targets
        factors = data.class_totals[labels] / np.bincount(labels, sample.weights)[labels]
        support = solver.solve(replace(sample, weights=sample.weights * factors), run).support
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

    def _descend(self, design: Design, descents: Sequence[Descent], reports: RawReports) -> None:
        searches = [descent.probes() for descent in descents]
        probes = {problem: next(search) for problem, search in enumerate(searches)}
        self._record(descents, reports)
        for _ in range(self.options.max_steps + 1):  # the first pass only measures the start
            if not probes or self.session.run.seconds_left() == 0:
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
        reports["status"][list(probes)] = MAX_ITER if self.session.run.seconds_left() else MAX_TIME

    @staticmethod
    def _record(descents: Sequence[Descent], reports: RawReports) -> None:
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
        scores = decide(sample.X, start.coef, start.intercept, self.session.run)[:, 0]
        typical = np.abs(sample.targets - scores).mean()
        return float(
            max(FIRST_SMOOTHING * typical, LEAST_FIRST_SMOOTHING * sample.targets.std()) or 1
        )


class LinearSolver:
    measure = "gap"

    def __init__(
        self,
        trainer: LinearTrainer,
        contrasts: Sequence[Contrast],
        classes: int,
        start: LinearModel | None,
    ) -> None:
        self.tol = trainer.options.tol
        problems: Sequence[Contrast | None] = contrasts or (None,)
        self.losses = [Loss(trainer.objective, contrast) for contrast in problems]
        self._objective, self._contrasts, self._classes = trainer.objective, contrasts, classes
        self._options = trainer.options._replace(tol=INNER_SHARE * self.tol, multipliers=True)
        self._last = start
        self._numbers: Ints = np.empty(0, np.intp)  # of the rows that _last was solved on
        self._steps = np.zeros(1, np.int64)

    @property
    def model(self) -> LinearModel:
        assert self._last is not None
        return self._last._replace(multipliers=None)

    def solve(self, candidates: Rows, run: Run) -> Attempt:
        trainer = LinearTrainer(self._objective, candidates.X, self._options)
        task = Task(candidates.weights, candidates.targets, self._classes)
        self._last, reports = trainer.solve(task, self._contrasts, run, self._start(candidates))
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

    def extend(self, reports: RawReports, inside: Tally, outside: Tally) -> Floats:
        """A gap within `tol` is a proof, however the solve on the candidates ended."""
        reports["primal_objective"] += outside.gap
        reports["duality_gap"] += outside.gap
        gaps = relative_gaps(reports)
        reports["status"][gaps <= self.tol] = OPTIMAL
        return gaps

    def leave_unmeasured(self, reports: RawReports) -> None:
        reports["primal_objective"] = reports["duality_gap"] = np.inf
