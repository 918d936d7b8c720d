"""Outlier detection with one class."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from widemargin._common.task import Examples, Task
from widemargin._common.types import Data, Floats, Ints
from widemargin._core import MachineKind
from widemargin._estimators import docs
from widemargin._estimators.base import FRACTION, fit_with, in_memory
from widemargin._estimators.kernel_base import MAX_SUPPORT, KernelMachine
from widemargin._estimators.targets import check_weights
from widemargin._kernel.kernels import KernelFunction


@docs.public_machine(
    docs.KERNEL_ATTRIBUTES,
    nu="""nu : float, default=0.5
    In (0, 1]: at most this share of the training weight is outliers, and at least this share is
    support vectors.""",
    tol="""tol : float, default=1e-3
    The largest violation of the optimality (KKT) conditions, as recomputed in float64. It is
    multiplied by ``nu * sum(sample_weight)`` where that is below 1.""",
)
class OneClassSVM(
    OutlierMixin, KernelMachine, accepts={"nu": [FRACTION], "max_support": MAX_SUPPORT}
):
    """Outlier detection: finds a region that holds all but a share ``nu`` of the rows.

    Examples
    --------
    >>> from widemargin import OneClassSVM
    >>> OneClassSVM(nu=0.2, gamma=0.1).fit([[0], [1], [2], [3]]).predict([[1.5], [9]])
    array([ 1, -1])
    """

    _kind = MachineKind.one_class

    def __init__(
        self,
        *,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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

    def fit(self, X: Data, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows. For a precomputed kernel, the square matrix of kernel values; for a
            callable one, any sequence that it accepts.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts. A row of weight zero is left out.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return fit_with(self, in_memory(X, y, sample_weight))

    def _examples(self, X: Data, y: Any, sample_weight: ArrayLike | None) -> Examples:
        X = self._check_training_rows(X)
        return Examples(X, [Task(check_weights(sample_weight, X))])

    @property
    def offset_(self) -> Floats:
        """``score_samples`` minus ``decision_function``, of shape (1,)."""
        offset = -self.intercept_
        offset.setflags(write=False)
        return offset

    @docs.takes(docs.ROWS)
    def decision_function(self, X: Data) -> Floats:
        """Return decision values, negative for outliers.

        Returns
        -------
        ndarray of shape (n_samples,)
            One value a row.
        """
        return self._decide(X)[:, 0]

    @docs.takes(docs.ROWS)
    def score_samples(self, X: Data) -> Floats:
        """Return the decision values without their constant: higher is more normal.

        Returns
        -------
        ndarray of shape (n_samples,)
            One value a row.
        """
        return self.decision_function(X) + self.offset_

    @docs.takes(docs.ROWS)
    def predict(self, X: Data) -> Ints:
        """Return 1 for inliers and -1 for outliers. Rows on the boundary are inliers.

        To a model from LIBSVM or scikit-learn they are outliers, as they were there.

        Returns
        -------
        ndarray of shape (n_samples,)
            One value a row.
        """
        scores = self._decide(X)[:, 0]
        return np.where(scores > 0 if self._kernel_model().imported else scores >= 0, 1, -1)
