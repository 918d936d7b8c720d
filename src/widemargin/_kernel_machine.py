"""What the five kernel machines share."""

from abc import abstractmethod
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.utils._param_validation import Interval, StrOptions

from widemargin import _pairs
from widemargin._base import LARGEST_COUNT, NOT_NEGATIVE, POSITIVE, BaseMachine, refuse_overflow
from widemargin._config import Run
from widemargin._kernels import (
    KERNELS,
    WITHOUT_GAMMA,
    Kernel,
    KernelFunction,
    check_kernel_input,
    kernel_name,
    resolve_gamma,
)
from widemargin._model import KernelModel
from widemargin._progress import progress_bar
from widemargin._report import Report, public_report, shortfalls
from widemargin._sparse import public_csr
from widemargin._training import Machine, Options, Overrides, Solution, Task, Trainer, as_start
from widemargin._types import Data, Floats, Matrix

CACHE_MB_PER_THREAD = 256
MOST_AUTO_CACHE_MB = 4096


class KernelMachine(BaseMachine):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseMachine._parameter_constraints,
        "kernel": [StrOptions(set(KERNELS) - {"callable"}), callable],
        "degree": [Interval(Integral, 0, 2**31 - 1, closed="both")],
        "gamma": [StrOptions({"scale", "auto"}), NOT_NEGATIVE],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "shrinking": ["boolean"],
        "cache_size": [StrOptions({"auto"}), POSITIVE],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
    }
    _overrides = Overrides()

    kernel: str | KernelFunction
    degree: int
    gamma: float | str
    coef0: float
    shrinking: bool
    cache_size: float | str
    max_iter: int
    _model: KernelModel
    _fitted_C: float

    @abstractmethod
    def _machine(self) -> Machine: ...

    def _check_training_rows(self, X: Data) -> Data:
        return check_kernel_input(self, kernel_name(self.kernel), X, reset=True)

    def _check_queries(self, X: Data) -> Data:
        self._check_fitted()
        return check_kernel_input(self, self._model.kernel.name, X, reset=False)

    def _decide(self, X: Data) -> Floats:
        X = self._check_queries(X)
        return self._model.decide(X, Run.start(self.n_jobs))

    def _resolve_kernel(self, X: Data, weights: Floats, run: Run) -> Kernel:
        name = kernel_name(self.kernel)
        if name in WITHOUT_GAMMA:
            return Kernel(name, function=self.kernel if callable(self.kernel) else None)
        gamma = resolve_gamma(self.gamma, X, weights, run)
        return Kernel(name, gamma, float(self.coef0), int(self.degree))

    def _trainer(self, X: Data, kernel: Kernel, run: Run) -> Trainer:
        megabytes = self.cache_size
        if isinstance(megabytes, str):
            megabytes = min(CACHE_MB_PER_THREAD * run.threads, MOST_AUTO_CACHE_MB)
        options = Options(
            min(int(self.max_iter), LARGEST_COUNT),
            bool(self.shrinking),
            int(min(float(megabytes) * 2**20, LARGEST_COUNT)),
            self._overrides,
        )
        return Trainer(self._machine(), kernel, X, options)

    def _train(self, trainer: Trainer, task: Task, run: Run) -> list[str]:
        """Solve the task, adopt the model, and return the warnings."""
        name = type(self).__name__
        start = self._warm_start(trainer.machine, task)
        problems, unit = _pairs.pair_count(task.classes), "pair" if task.classes else "problem"
        with progress_bar(run, self.verbose, name, problems, self.tol, unit=unit) as watched:
            solution = trainer.train(task, watched, start)
        self._refuse_failure(solution)
        shape = getattr(trainer.X, "shape", (len(task.weights),))
        self._adopt(solution.model, public_report(solution.reports), shape, trainer.machine.C)
        return shortfalls(solution.reports, name, self.tol)

    def _warm_start(self, machine: Machine, task: Task) -> Matrix | None:
        if not (self.warm_start and hasattr(self, "_model")) or self._model.classes != task.classes:
            return None
        # Coefficients at their bound mostly stay there when C changes a little. If none is, or C
        # changes a lot, the old values are the better guess.
        factor = machine.C / self._fitted_C
        largest = np.abs(self._model.dual_coef).max(initial=0)
        follows = 0 < factor < 1 or (1 < factor <= 16 and largest >= self._fitted_C)
        return as_start(self._model, len(task.weights), factor if follows else 1.0)

    def _refuse_failure(self, solution: Solution) -> None:
        """Raise if the solution is no model at all."""
        refuse_overflow(solution.model.dual_coef, solution.model.intercept)

    def _adopt(self, model: KernelModel, report: Report, shape: tuple[int, ...], C: float) -> None:
        """Set the fitted attributes that follow from the model."""
        sparse = sp.issparse(model.support_vectors)
        self._model = model
        self._fitted_C = C
        self.support_ = model.support
        self.support_vectors_ = (
            public_csr(model.support_vectors) if sparse else model.support_vectors
        )
        self.n_support_ = model.n_support
        self.dual_coef_ = public_csr(model.dual_coef) if sparse else model.dual_coef
        self.intercept_ = model.intercept
        self.gamma_ = model.kernel.gamma
        self.shape_fit_ = shape
        self.report_ = report
        status = report["status"]
        self.fit_status_ = int(not np.all((status == "optimal") | (status == "imported")))
        steps = np.minimum(np.asarray(report["steps"]), 2**31 - 1).astype(np.int32)
        self.n_iter_ = steps if model.classes else int(steps[0])

    @property
    def coef_(self) -> Matrix:
        """The weights w of each problem, of shape (n_problems, n_features); linear kernel only."""
        self._check_fitted()
        if self._model.kernel.name != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._model.linear_weights
        return public_csr(weights.copy()) if sp.issparse(weights) else weights

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        tags.input_tags.positive_only = self.kernel == "chi2"
        return tags
