"""SVC and SVR over partitions."""

from dataclasses import dataclass, replace

import numpy as np

from widemargin._common import pairs
from widemargin._common.cached import cached_property
from widemargin._common.context import Context
from widemargin._common.report import Reports
from widemargin._common.sparse import Csr
from widemargin._common.task import Classes, Examples, Task
from widemargin._common.types import Floats, Ints
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.local import LocalKernelTrainer
from widemargin._kernel.model import KernelModel
from widemargin._kernel.settings import KernelSettings, Machine
from widemargin._kernel.trainer import KernelTrainer, Solution, as_start
from widemargin.distributed._rounds import Attempt, Session, optimise
from widemargin.distributed._rows import Rows, locate, union
from widemargin.distributed._scan import Tally, fetch
from widemargin.distributed._survey import Dataset


class SpreadKernelTrainer(KernelTrainer):
    def __init__(
        self, settings: KernelSettings, classes: Classes | None, data: Dataset, session: Session
    ) -> None:
        super().__init__(settings, data.shape, classes, 1, data.largest_target)
        self.data, self.session = data, session

    def variance(self, context: Context) -> float | None:
        moments = self.data.moments
        return float(moments.variance) if moments.least < moments.greatest else None

    def solve(self, kernel: Kernel, start: Csr | None, context: Context) -> Solution:
        candidates = self.data.sample
        if start is not None:
            candidates = union(candidates, fetch(self.data, np.unique(start.indices)))
        solver = KernelSolver(self, kernel, start)
        reports = optimise(self.data, solver, candidates, self.session)
        assert solver.model is not None
        numbers: Ints = solver.model.support.astype(np.int32 if self.shape[0] < 2**31 else np.int64)
        return Solution(replace(solver.model, support=numbers), reports)


@dataclass(frozen=True, eq=False)
class KernelJudge:
    machine: Machine
    model: KernelModel  # its support holds row numbers in the whole data
    class_factors: Floats | None

    @property
    def problems(self) -> int:
        return len(self.model.intercept)

    @property
    def allowance(self) -> float:
        """The intercept is midway between the candidates' extremes, at most `tol` apart."""
        return self.machine.tol / 2

    def assess(self, rows: Rows, context: Context) -> tuple[Floats, Tally]:
        """For each problem that a row is in: b is its coefficient, and low <= b <= high."""
        scores, epsilon = self.model.predictor.decide(rows.X, context), self.machine.epsilon
        weights = weights_of(rows, self.class_factors)
        (kept,) = weights.nonzero()
        bounds = self.machine.C * weights[kept, None]
        if self.class_factors is None:
            problems, targets = np.zeros((len(kept), 1), np.intp), rows.targets[kept, None]
            low, high = -bounds, bounds
        else:
            problems, targets = pairs.own_pairs(rows.targets[kept], self.model.classes)
            low, high = np.where(targets < 0, -bounds, 0), np.where(targets > 0, bounds, 0)
        slopes = scores[kept[:, None], problems] - targets
        b = self._coefficients(rows.numbers[kept])
        raises = np.where(b < high, slopes + np.where(b < 0, -epsilon, epsilon), np.inf)
        lowers = np.where(b > low, slopes + np.where(b > 0, epsilon, -epsilon), -np.inf)
        excess = np.maximum(
            np.where(high > 0, -slopes, -np.inf), np.where(low < 0, slopes, -np.inf)
        )
        excess -= epsilon
        prices = self._largest_coefficients[problems] if np.isinf(self.machine.C) else bounds
        gaps = slopes * b + epsilon * np.abs(b) + prices * np.maximum(excess, 0)
        duals = b * (targets - self.model.intercept[problems] - slopes) / 2 - epsilon * np.abs(b)

        tally = Tally.of_nothing(self.problems)
        np.add.at(tally.dual, problems.ravel(), duals.ravel())
        np.add.at(tally.gap, problems.ravel(), gaps.ravel())
        np.minimum.at(tally.least_raise, problems.ravel(), raises.ravel())
        np.maximum.at(tally.greatest_lower, problems.ravel(), lowers.ravel())
        worst = np.full(len(rows), -np.inf)
        worst[kept] = excess.max(axis=1)
        return worst, tally

    def _coefficients(self, numbers: Ints) -> Floats:
        """Rows by the problems that they are in, as in ``dual_coef_``."""
        coefficients = np.zeros((len(numbers), len(self.model.dual_coef)))
        vectors, places = locate(self.model.support, numbers)
        coefficients[places] = self.model.dual_coef[:, vectors].T
        return coefficients

    @cached_property
    def _largest_coefficients(self) -> Floats:
        """What an infinite C counts as in the gap: the least C with the same optimum."""
        entries, largest = self.model.coefficients, np.zeros(self.problems)
        np.maximum.at(largest, entries.rows, np.abs(entries.data))
        return largest


def weights_of(rows: Rows, class_factors: Floats | None) -> Floats:
    return rows.weights if class_factors is None else rows.weights * class_factors[rows.targets]


class KernelSolver:
    measure = "violation"

    def __init__(self, trainer: KernelTrainer, kernel: Kernel, start: Csr | None) -> None:
        self.tol = trainer.tol
        self.model: KernelModel | None = None
        self._trainer, self._kernel = trainer, kernel
        self._start = start  # by row numbers in the whole data
        self._steps = np.zeros(1, np.int64)

    def solve(self, candidates: Rows, context: Context) -> Attempt:
        settings, classes = self._trainer.settings, self._trainer.classes
        if settings.options.max_steps >= 0:
            left = max(settings.options.max_steps - int(self._steps.max()), 0)
            settings = settings._replace(options=settings.options._replace(max_steps=left))
        factors, start = None if classes is None else classes.weights, self._start
        if start is not None:
            places = np.searchsorted(candidates.numbers, start.indices)
            start = start._replace(indices=places, shape=(start.shape[0], len(candidates)))
        task = Task(candidates.weights, candidates.targets, factors)
        local = LocalKernelTrainer(settings, Examples(candidates.X, [task], classes))
        model, reports = solution = local.solve(self._kernel, start, context)
        local.refuse_failure(solution)
        reports["steps"] = self._steps = self._steps + reports["steps"]
        self.model = replace(model, support=candidates.numbers[model.support])
        self._start = as_start(self.model, self._trainer.shape[0])
        return Attempt(KernelJudge(settings.machine, self.model, factors), model.support, reports)

    def extend(self, reports: Reports, inside: Tally, outside: Tally) -> Floats:
        """The intercept is the multiplier of the coefficients' sum, so it too must fit all rows."""
        dual, gap, least_raise, greatest_lower = inside.join(outside)
        reports["dual_objective"], reports["duality_gap"] = dual, gap
        reports["primal_objective"] = dual + gap
        violations: Floats = np.maximum(greatest_lower, 0) - np.minimum(least_raise, 0)
        reports["kkt_violation"] = violations
        return violations

    def leave_unmeasured(self, reports: Reports) -> None:
        for name in ("kkt_violation", "primal_objective", "duality_gap"):
            reports[name] = np.nan
