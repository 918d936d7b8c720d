"""SVC and SVR over partitions."""

from dataclasses import dataclass, replace

import numpy as np

from widemargin import _pairs
from widemargin._cached import cached_property
from widemargin._classifiers import SVC
from widemargin._config import Run
from widemargin._kernels import Kernel, resolve_gamma
from widemargin._model import KernelModel
from widemargin._regressors import LARGEST_TARGET, SVR
from widemargin._report import RawReports, public_report, shortfalls
from widemargin._task import Task
from widemargin._training import Machine, as_start
from widemargin._types import Floats, Ints, Matrix
from widemargin.distributed._rounds import Attempt, Session, optimise
from widemargin.distributed._rows import Rows, locate, union
from widemargin.distributed._scan import Tally, fetch
from widemargin.distributed._survey import Dataset


def fit_kernel(estimator: SVC | SVR, data: Dataset, session: Session) -> list[str]:
    """Set the fitted attributes, and return the warnings."""
    if data.largest_target > LARGEST_TARGET:
        raise ValueError(f"y exceeds {LARGEST_TARGET:g}, too large a scale; scale the targets.")
    solver = KernelSolver(estimator, _resolve_kernel(estimator, data, session.run))
    candidates = data.sample
    if estimator.warm_start and hasattr(estimator, "_model"):
        candidates = union(candidates, fetch(data, np.sort(estimator._model.support)))
    reports = optimise(data, solver, candidates, session)
    assert solver.model is not None
    numbers: Ints = solver.model.support.astype(np.int32 if data.shape[0] < 2**31 else np.int64)
    model = replace(solver.model, support=numbers)
    estimator._adopt(model, public_report(reports), data.shape, float(estimator.C))
    return shortfalls(reports, type(estimator).__name__, estimator.tol)


def _resolve_kernel(estimator: SVC | SVR, data: Dataset, run: Run) -> Kernel:
    if estimator.gamma != "scale" or estimator.kernel == "linear":
        return estimator._resolve_kernel(data.sample.X, data.sample.weights, run)
    # Two values stand in for X: constant if it is, and with its variance times its width.
    moments = data.moments
    spread = max(np.sqrt(data.shape[1] * moments.variance), np.finfo(float).tiny)
    stand_in = (
        np.array([[-spread], [spread]]) if moments.least < moments.greatest else np.ones((2, 1))
    )
    gamma = resolve_gamma("scale", stand_in, np.ones(2), run)
    return Kernel(str(estimator.kernel), gamma, float(estimator.coef0), int(estimator.degree))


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

    def assess(self, rows: Rows, run: Run) -> tuple[Floats, Tally]:
        """For each problem that a row is in: b is its coefficient, and low <= b <= high."""
        scores, epsilon = self.model.decide(rows.X, run), self.machine.epsilon
        weights = weights_of(rows, self.class_factors)
        (kept,) = weights.nonzero()
        bounds = self.machine.C * weights[kept, None]
        if self.class_factors is None:
            problems, targets = np.zeros((len(kept), 1), np.intp), rows.targets[kept, None]
            low, high = -bounds, bounds
        else:
            problems, targets = _pairs.own_pairs(rows.targets[kept], self.model.classes)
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
        entries, largest = self.model.coefficients.tocoo(), np.zeros(self.problems)
        np.maximum.at(largest, entries.row, np.abs(entries.data))
        return largest


def weights_of(rows: Rows, class_factors: Floats | None) -> Floats:
    return rows.weights if class_factors is None else rows.weights * class_factors[rows.targets]


class KernelSolver:
    measure = "violation"

    def __init__(self, estimator: SVC | SVR, kernel: Kernel) -> None:
        self.tol = float(estimator.tol)
        self.model: KernelModel | None = None
        self._estimator = estimator
        self._kernel = kernel
        self._factors = estimator.class_weight_ if isinstance(estimator, SVC) else None
        self._classes = 0 if self._factors is None else len(self._factors)
        self._steps = np.zeros(1, np.int64)

    def solve(self, candidates: Rows, run: Run) -> Attempt:
        trainer = self._estimator._trainer(candidates.X, self._kernel, run)
        if trainer.options.max_steps >= 0:
            left = max(trainer.options.max_steps - int(self._steps.max()), 0)
            trainer = replace(trainer, options=trainer.options._replace(max_steps=left))
        task = Task(weights_of(candidates, self._factors), candidates.targets, self._classes)
        solution = trainer.train(task, run, self._start(candidates, trainer.machine, task))
        self._estimator._refuse_failure(solution)
        self._steps = self._steps + solution.reports["steps"]
        solution.reports["steps"] = self._steps
        support = solution.model.support
        self.model = replace(solution.model, support=candidates.numbers[support])
        judge = KernelJudge(trainer.machine, self.model, self._factors)
        return Attempt(judge, support, solution.reports)

    def _start(self, candidates: Rows, machine: Machine, task: Task) -> Matrix | None:
        if self.model is not None:
            return as_start(_among(self.model, candidates), len(candidates))
        if hasattr(self._estimator, "_model"):
            self._estimator._model = _among(self._estimator._model, candidates)
        return self._estimator._warm_start(machine, task)

    def extend(self, reports: RawReports, inside: Tally, outside: Tally) -> Floats:
        """The intercept is the multiplier of the coefficients' sum, so it too must fit all rows."""
        dual, gap, least_raise, greatest_lower = inside.join(outside)
        reports["dual_objective"], reports["duality_gap"] = dual, gap
        reports["primal_objective"] = dual + gap
        violations: Floats = np.maximum(greatest_lower, 0) - np.minimum(least_raise, 0)
        reports["kkt_violation"] = violations
        return violations

    def leave_unmeasured(self, reports: RawReports) -> None:
        for name in ("kkt_violation", "primal_objective", "duality_gap"):
            reports[name] = np.nan


def _among(model: KernelModel, candidates: Rows) -> KernelModel:
    """With places among the candidates for row numbers."""
    return replace(model, support=np.searchsorted(candidates.numbers, model.support))
