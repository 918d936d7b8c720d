"""The linear regressor."""

from widemargin._common.context import Context
from widemargin._common.types import Seed
from widemargin._estimators import docs
from widemargin._estimators.base import NOT_NEGATIVE, POSITIVE
from widemargin._estimators.linear_base import LinearMachine
from widemargin._estimators.regressor import Regressor
from widemargin._estimators.sklearn_compat import StrOptions
from widemargin._linear.settings import LinearSettings

ATTRIBUTES = f"""\
coef_ : ndarray of shape (n_features,) or (n_outputs, n_features)
    The weights, which prediction reads.
intercept_ : ndarray of shape (n_outputs,)
    The constants; 0.0 with ``fit_intercept=False``.
{docs.LINEAR_ATTRIBUTES}"""


@docs.public_machine(
    ATTRIBUTES,
    **docs.LINEAR_PARAMETERS,
    epsilon="""epsilon : float, default=0.0
    The half-width of the tube, within which an error costs nothing.""",
    C="""C : float, default=1.0
    The price of a row's loss, against the flatness of the function. It must be finite.""",
    loss="""loss : str, default="epsilon_insensitive"
    That is ``max(0, abs(y - f(x)) - epsilon)``, and "squared_epsilon_insensitive" its square.""",
    random_state="""random_state : int, RandomState or None, default=None
    Accepted, and without effect: nothing is random.""",
)
class LinearSVR(
    Regressor,
    LinearMachine,
    accepts={
        "epsilon": [NOT_NEGATIVE],
        "C": [POSITIVE],
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive"})],
    },
):
    """Linear support vector regression, solved to a proven optimum.

    It minimises ``norm(w)**2 / 2 + C * sum(loss)``.

    Examples
    --------
    >>> from widemargin import LinearSVR
    >>> LinearSVR(C=10).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(2)
    array([7.])
    """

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

    def _settings(self, context: Context) -> LinearSettings:
        squared = self.loss == "squared_epsilon_insensitive"
        return self._settings_for(epsilon=float(self.epsilon), squared=squared)
