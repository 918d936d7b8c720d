"""The linear regressor."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils._param_validation import StrOptions

from widemargin._base import NOT_NEGATIVE, POSITIVE
from widemargin._config import Run
from widemargin._docs import LINEAR_ATTRIBUTES, LINEAR_PARAMETERS, documented
from widemargin._linear_machine import LARGEST_VALUE, LinearMachine
from widemargin._linear_training import LinearModel, LinearTrainer, Objective
from widemargin._report import Report
from widemargin._task import Task
from widemargin._types import Data, Floats, Seed
from widemargin._validation import check_matrix, check_targets, check_weights

ATTRIBUTES = f"""\
coef_ : ndarray of shape (n_features,)
    The weights, which prediction reads.
intercept_ : ndarray of shape (1,)
    The constant; 0.0 with ``fit_intercept=False``.
{LINEAR_ATTRIBUTES}"""


@documented(
    ATTRIBUTES,
    **LINEAR_PARAMETERS,
    epsilon="""epsilon : float, default=0.0
    The half-width of the tube, within which an error costs nothing.""",
    C="""C : float, default=1.0
    The price of a row's loss, against the flatness of the function. It must be finite.""",
    loss="""loss : str, default="epsilon_insensitive"
    That is ``max(0, abs(y - f(x)) - epsilon)``, and "squared_epsilon_insensitive" its square.""",
    random_state="""random_state : int, RandomState or None, default=None
    Accepted, and without effect: nothing is random.""",
)
class LinearSVR(RegressorMixin, LinearMachine):
    """Linear support vector regression, solved to a proven optimum.

    It minimises ``norm(w)**2 / 2 + C * sum(loss)``.

    Examples
    --------
    >>> from widemargin import LinearSVR
    >>> LinearSVR(C=10).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(2)
    array([7.])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **LinearMachine._parameter_constraints,
        "epsilon": [NOT_NEGATIVE],
        "C": [POSITIVE],
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive"})],
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: Seed = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _objective(self) -> Objective:
        squared = self.loss == "squared_epsilon_insensitive"
        return self._shared_objective()._replace(epsilon=float(self.epsilon), squared=squared)

    def _fit(self, X: Data, y: Any, sample_weight: ArrayLike | None, run: Run) -> list[str]:
        targets = check_targets(self, y)
        X = check_matrix(self, X, reset=True)
        task = Task(check_weights(sample_weight, X, targets), targets)
        if np.abs(targets[task.weights > 0]).max() > LARGEST_VALUE:
            raise ValueError(f"y exceeds {LARGEST_VALUE:g}, too large a scale; scale the targets.")
        return self._train(LinearTrainer(self._objective(), X, self._options()), task, run)[1]

    def _adopt(self, model: LinearModel, report: Report) -> None:
        super()._adopt(model._replace(coef=model.coef.ravel()), report)

    def predict(self, X: Data) -> Floats:
        """Return ``X @ coef_ + intercept_``, in float64.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            One value a row.
        """
        return self._decide(X)[:, 0]
