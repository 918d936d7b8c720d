"""What every way to train a kernel machine shares: gamma, the warm start, and the refusals."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from widemargin._common import pairs
from widemargin._common.context import Context
from widemargin._common.fitting import Trainer
from widemargin._common.report import NotSeparableError, Reports, first_unbounded, refuse_overflow
from widemargin._common.sparse import Csr
from widemargin._core import MachineKind, Status
from widemargin._kernel import capped
from widemargin._kernel.kernels import Kernel, scale_gamma
from widemargin._kernel.model import KernelFit, KernelModel
from widemargin._kernel.settings import KernelSettings

# Up to this rise in C, coefficients at their bound mostly stay there.
LARGEST_FOLLOWED_RISE = 16
# A problem's report, intercept and least two coefficients, in the core and again in Python.
BYTES_PER_PROBLEM = 400
MANY_CLASSES = 100  # the problems of fewer take a few MB
# From here on, a cap of some hundreds saves most of the time.
MANY_SUPPORT_VECTORS = 1000
HARD_TUBE_FAILURES = Status.unbounded, Status.stalled, Status.imprecise


class Solution(NamedTuple):
    model: KernelModel
    reports: Reports


class KernelTrainer(Trainer[KernelSettings, KernelFit]):
    target_limit = 1e100  # the solver squares differences of targets
    values = "kernel values"

    def pose(self) -> None:
        settings, classes = self.settings, len(self.classes.labels) if self.classes else 0
        if classes > MANY_CLASSES:
            _check_room_for_pairs(classes)
        self.problems = pairs.one_vs_one(classes, self.outputs)
        self.tol, self.count = settings.machine.tol, len(self.problems.output)
        self._cap = settings.machine.max_support
        self.measure = "gap" if 0 < self._cap < self.shape[0] else "violation"
        voting = classes if self.outputs == 1 else 0
        self.unit = "pair" if voting else "problem"
        if self._cap:
            self.settings = capped.checked_settings(settings, self.shape, voting)

    @abstractmethod
    def variance(self, context: Context) -> float | None:
        """Of all the values of X, by the rows' sample weights; None if they are all equal."""

    @abstractmethod
    def solve(self, kernel: Kernel, start: Csr | None, context: Context) -> Solution:
        """`start` holds earlier coefficients, problems by rows; it need not be feasible."""

    def train(self, previous: KernelFit | None, context: Context) -> KernelFit:
        start = None if previous is None else self._warm_start(previous)
        solution = self.solve(self.resolve_kernel(context), start, context)
        self.refuse_failure(solution)
        if self._cap and solution.reports["capped"].any():
            stopped = np.isin(solution.reports["status"], (Status.max_iter, Status.max_time)).any()
            if self.settings.machine.kind == MachineKind.one_class and not stopped:
                capped.refuse_boundless(solution.model, self._cap)
        elif 0 < self._cap < len(solution.model.support):
            solution.reports["capped"] = True
            solution = solution._replace(model=capped.on_spanning_rows(solution.model))
        return KernelFit(*solution, self.shape, self.settings.machine.C, self.classes)

    def time_hint(self, fitted: KernelFit) -> str:
        count = len(fitted.model.support)
        if self._cap or count < MANY_SUPPORT_VECTORS or capped.obstacle(self.settings):
            return ""
        is_nu = self.settings.machine.kind in (MachineKind.nu_svc, MachineKind.nu_svr)
        cap = "the max_support of SVC and SVR" if is_nu else "max_support"
        return f" It has {count:,} support vectors already; {cap} limits them, and so the time."

    def resolve_kernel(self, context: Context) -> Kernel:
        """With the gamma that this data gives it."""
        kernel, rule = self.settings.kernel, self.settings.gamma_rule
        if rule is None or not kernel.spec.parameters:
            return kernel
        features = int(self.shape[1])
        gamma = 1 / features if rule == "auto" else scale_gamma(features, self.variance(context))
        return Kernel(kernel.name, gamma, kernel.coef0, kernel.degree)

    def refuse_failure(self, solution: Solution) -> None:
        """Raise if the solution is no model at all."""
        machine, (model, reports) = self.settings.machine, solution
        if self.classes is not None and (unbounded := first_unbounded(reports)):
            problem, margin = unbounded
            output, *sides = (column[problem] for column in self.problems)
            first, second = self.classes.labels[sorted(sides)]
            where = f" of label {output}" if self.classes.indicators else ""
            raise NotSeparableError(
                f"Classes {first} and {second}{where} cannot be separated with this kernel: their "
                f"margin is at most {margin:.2g}. Use a finite C, which allows for errors, or "
                "another kernel."
            )
        hard_tube = np.inf == machine.C and machine.kind == MachineKind.epsilon_svr
        if hard_tube and np.isin(reports["status"], HARD_TUBE_FAILURES).any():
            raise NotSeparableError(
                f"With this kernel, no function that float64 can hold keeps every row within "
                f"epsilon={machine.epsilon:g} of its target (to tol={machine.tol:g}). Use a finite "
                "C, which allows for errors, a larger epsilon, or another kernel."
            )
        refuse_overflow(model.coefficients.data, model.intercept)

    def _warm_start(self, previous: KernelFit) -> Csr | None:
        model = previous.model
        if not all(map(np.array_equal, model.problems, self.problems)):
            return None
        # Coefficients at their bound follow a small change of C. If none is there, or C changes a
        # lot, the old values are the better guess.
        factor = self.settings.machine.C / previous.C
        at_bound = np.abs(model.coefficients.data).max(initial=0) >= previous.C
        follows = 0 < factor < 1 or (1 < factor <= LARGEST_FOLLOWED_RISE and at_bound)
        return as_start(model, self.shape[0], factor if follows else 1.0)


def as_start(model: KernelModel, rows: int, factor: float = 1.0) -> Csr:
    """A model's coefficients times `factor`, as the start for data of `rows` rows."""
    values, vectors, ends, (problems, _) = model.coefficients
    samples = model.support[vectors]  # the core takes them in any order
    if model.support.max(initial=0) >= rows:
        kept = samples < rows
        values, samples, ends = values[kept], samples[kept], np.append(0, kept.cumsum())[ends]
    return Csr(factor * values, samples, ends, (problems, rows))


def _check_room_for_pairs(classes: int) -> None:
    count = pairs.pair_count(classes)
    needed = count * BYTES_PER_PROBLEM + 8 * classes * classes
    try:
        np.empty(needed, np.uint8)  # never touched, so it costs no time
    except MemoryError:
        raise MemoryError(
            f"{classes:,} classes make {count:,} one-vs-one problems, which need at least "
            f"{needed / 2**30:,.1f} GiB. If y is a quantity, use a regressor."
        ) from None
