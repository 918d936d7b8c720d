"""The kernel regressors."""

from widemargin._core import MachineKind
from widemargin._estimators import docs
from widemargin._estimators.base import FRACTION, NOT_NEGATIVE, POSITIVE, POSITIVE_OR_INFINITE
from widemargin._estimators.kernel_base import MAX_SUPPORT, KernelMachine
from widemargin._estimators.regressor import Regressor
from widemargin._kernel.kernels import KernelFunction


class KernelRegressor(Regressor, KernelMachine):
    @property
    def noise_scale_(self) -> float | None:
        """The scale of the errors' Laplace distribution, if a LIBSVM model file gave one."""
        imported = self._kernel_model().imported
        return None if imported is None else imported.noise_scale


@docs.public_machine(
    docs.KERNEL_ATTRIBUTES,
    epsilon="""epsilon : float, default=0.1
    The half-width of the tube, within which an error costs nothing.""",
)
class SVR(
    KernelRegressor,
    accepts={"C": [POSITIVE_OR_INFINITE], "epsilon": [NOT_NEGATIVE], "max_support": MAX_SUPPORT},
):
    """Support vector regression.

    It minimises ``norm(w)**2 / 2 + C * sum(max(0, abs(y - f(x)) - epsilon))``.

    Examples
    --------
    >>> from widemargin import SVR
    >>> SVR(kernel="linear", C=10, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4]).predict([[3]])
    array([5.])
    """

    _kind = MachineKind.epsilon_svr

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
        max_support: int | None = None,
        device: str = "cpu",
    ) -> None:
        self._store(locals())


@docs.public_machine(
    docs.KERNEL_ATTRIBUTES,
    nu="""nu : float, default=0.5
    In (0, 1]: at most this share of the weight lies outside the tube, and at least this share is
    support vectors.""",
    C="""C : float, default=1.0
    The price of a row's error, against the flatness of the function. It must be finite.""",
)
class NuSVR(KernelRegressor, accepts={"C": [POSITIVE], "nu": [FRACTION]}):
    """Support vector regression that finds the width of its tube from the share outside it.

    Examples
    --------
    >>> from widemargin import NuSVR
    >>> NuSVR(kernel="linear", C=10).fit([[0], [1], [2]], [0, 2, 4]).predict([[3]]).round(2)
    array([6.])
    """

    _kind = MachineKind.nu_svr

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
        device: str = "cpu",
    ) -> None:
        self._store(locals())
