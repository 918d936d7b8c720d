"""The kernel regressors."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from widemargin._base import NOT_NEGATIVE, POSITIVE, POSITIVE_OR_INFINITE, SHARE
from widemargin._config import Run
from widemargin._docs import KERNEL_ATTRIBUTES, documented
from widemargin._kernel_machine import KernelMachine
from widemargin._kernels import KernelFunction
from widemargin._report import STATUSES, NotSeparableError
from widemargin._training import Machine, Solution, Task
from widemargin._types import Data, Floats
from widemargin._validation import check_targets, check_weights

# The solver squares differences of targets.
LARGEST_TARGET = 1e100


class KernelRegressor(RegressorMixin, KernelMachine):
    C: float

    def _fit(self, X: Data, y: Any, sample_weight: ArrayLike | None, run: Run) -> list[str]:
        targets = check_targets(self, y)
        X = self._check_training_rows(X)
        weights = check_weights(sample_weight, X, targets)
        if np.abs(targets[weights > 0]).max() > LARGEST_TARGET:
            raise ValueError(f"y exceeds {LARGEST_TARGET:g}, too large a scale; scale the targets.")
        trainer = self._trainer(X, self._resolve_kernel(X, weights, run), run)
        return self._train(trainer, Task(weights, targets), run)

    def predict(self, X: Data) -> Floats:
        """Return the predicted targets, accurate in float64.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows. For a precomputed kernel, their values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            One value a row.
        """
        return self._decide(X)[:, 0]

    @property
    def noise_scale_(self) -> float | None:
        """The scale of the errors' Laplace distribution, if a LIBSVM model file gave one."""
        self._check_fitted()
        return self._model.imported.noise_scale if self._model.imported else None


@documented(
    KERNEL_ATTRIBUTES,
    epsilon="""epsilon : float, default=0.1
    The half-width of the tube, within which an error costs nothing.""",
)
class SVR(KernelRegressor):
    """Support vector regression.

    It minimises ``norm(w)**2 / 2 + C * sum(max(0, abs(y - f(x)) - epsilon))``.

    Examples
    --------
    >>> from widemargin import SVR
    >>> SVR(kernel="linear", C=10, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4]).predict([[3]])
    array([5.])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **KernelMachine._parameter_constraints,
        "C": [POSITIVE_OR_INFINITE],
        "epsilon": [NOT_NEGATIVE],
    }
    epsilon: float

    def __init__(
        self,
        *,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _machine(self) -> Machine:
        return Machine("epsilon_svr", float(self.tol), C=float(self.C), epsilon=float(self.epsilon))

    def _refuse_failure(self, solution: Solution) -> None:
        status = STATUSES[solution.reports["status"][0]]
        if np.isinf(self.C) and status in ("unbounded", "stalled", "imprecise"):
            raise NotSeparableError(
                f"With this kernel, no function that float64 can hold keeps every row within "
                f"epsilon={self.epsilon:g} of its target (to tol={self.tol:g}). Use a finite C, "
                "which allows for errors, a larger epsilon, or another kernel."
            )
        super()._refuse_failure(solution)


@documented(
    KERNEL_ATTRIBUTES,
    nu="""nu : float, default=0.5
    In (0, 1]: at most this share of the weight lies outside the tube, and at least this share is
    support vectors.""",
    C="""C : float, default=1.0
    The price of a row's error, against the flatness of the function. It must be finite.""",
)
class NuSVR(KernelRegressor):
    """Support vector regression that finds the width of its tube from the share outside it.

    Examples
    --------
    >>> from widemargin import NuSVR
    >>> NuSVR(kernel="linear", C=10).fit([[0], [1], [2]], [0, 2, 4]).predict([[3]]).round(2)
    array([6.])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **KernelMachine._parameter_constraints,
        "C": [POSITIVE],
        "nu": [SHARE],
    }
    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _machine(self) -> Machine:
        return Machine("nu_svr", float(self.tol), C=float(self.C), nu=float(self.nu))
