"""What the five kernel machines share."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from widemargin._common.context import LARGEST_COUNT, Context, cache_bytes
from widemargin._common.devices import is_here
from widemargin._common.report import PublicReport, public_report
from widemargin._common.sparse import is_sparse
from widemargin._common.types import Data, Floats, Ints, Matrix
from widemargin._core import MachineKind
from widemargin._estimators.base import NOT_NEGATIVE, POSITIVE, BaseMachine, wants_probabilities
from widemargin._estimators.sklearn_compat import Interval, StrOptions
from widemargin._estimators.validation import check_kernel_input, public_csr
from widemargin._kernel.kernels import KERNELS, Kernel, KernelFunction
from widemargin._kernel.local import LocalKernelTrainer
from widemargin._kernel.model import KernelModel
from widemargin._kernel.settings import KernelSettings, Machine, Options

MAX_SUPPORT = [None, Interval(Integral, 1, None, closed="left")]


class KernelMachine(
    BaseMachine,
    accepts={
        "kernel": [StrOptions(set(KERNELS) - {"callable"}), callable],
        "degree": [Interval(Integral, 0, 2**31 - 1, closed="both")],
        "gamma": [StrOptions({"scale", "auto"}), NOT_NEGATIVE],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "shrinking": ["boolean"],
        "cache_size": [StrOptions({"auto"}), POSITIVE],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "device": [str],
    },
):
    kernel: str | KernelFunction
    degree: int
    gamma: float | str
    coef0: float
    shrinking: bool
    cache_size: float | str
    max_iter: int
    device: str = "cpu"  # for a subclass that does not take it
    _stored_device: str | None = None
    _kind: ClassVar[MachineKind]
    _trainer = LocalKernelTrainer

    def _settings(self, context: Context) -> KernelSettings:
        machine = Machine(
            self._kind,
            float(self.tol),
            float(getattr(self, "C", 1)),
            float(getattr(self, "nu", 0.5)),
            float(getattr(self, "epsilon", 0)),
            min(int(getattr(self, "max_support", None) or 0), LARGEST_COUNT),
        )
        options = Options(
            min(int(self.max_iter), LARGEST_COUNT),
            bool(self.shrinking),
            cache_bytes(self.cache_size, context.threads),
            resumable=bool(self.warm_start),
            has_folds=wants_probabilities(self),
        )
        rule, gamma = (self.gamma, 0.0) if isinstance(self.gamma, str) else (None, self.gamma)
        kernel = Kernel.of(self.kernel, gamma, self.coef0, self.degree)
        return KernelSettings(machine, kernel, options, rule)

    def _check_training_rows(self, X: Data) -> Data:
        name = self.kernel if isinstance(self.kernel, str) else "callable"
        return check_kernel_input(self, name, X, reset=True)

    def _check_queries(self, X: Data) -> Data:
        return check_kernel_input(self, self._kernel_model().kernel.name, X, reset=False)

    def _kernel_model(self) -> KernelModel:
        model: KernelModel = self._record().model
        return model

    def _context(self) -> Context:
        """For a prediction. A model from a machine with a GPU predicts on one without."""
        device = self.device
        if device == self._stored_device and not is_here(device):
            device = "cpu"
        return Context.start(self.n_jobs, device=device)

    def _decide(self, X: Data) -> Floats:
        """Rows by problems."""
        X = self._check_queries(X)
        return self._kernel_model().predictor.decide(X, self._context())

    # The fitted attributes, which docs.py describes. None can be assigned or edited.

    @property
    def support_(self) -> Ints:
        return self._kernel_model().support

    @property
    def support_vectors_(self) -> Data:
        vectors = self._kernel_model().support_vectors
        return public_csr(vectors) if is_sparse(vectors) else vectors

    @property
    def n_support_(self) -> Ints:
        return self._kernel_model().n_support

    @property
    def dual_coef_(self) -> Matrix:
        model = self._kernel_model()
        if not is_sparse(model.support_vectors):
            return model.dual_coef
        dual_coef = public_csr(model.dual_coef)
        dual_coef.data.setflags(write=False)
        return dual_coef

    @property
    def intercept_(self) -> Floats:
        return self._kernel_model().intercept

    @property
    def gamma_(self) -> float:
        return self._kernel_model().kernel.gamma

    @property
    def shape_fit_(self) -> tuple[int, ...]:
        return tuple(self._record().training_shape)

    @property
    def report_(self) -> PublicReport:
        reports = self._record().reports
        return public_report(reports, {"kkt_violation": reports["kkt_violation"]}, "capped")

    @property
    def n_iter_(self) -> Ints | int:
        fitted = self._record()
        steps = np.minimum(fitted.reports["steps"], 2**31 - 1).astype(np.int32)
        return steps if fitted.classes or len(steps) > 1 else int(steps[0])

    @property
    def coef_(self) -> Matrix:
        """The weights w of each problem, of shape (n_problems, n_features); linear kernel only."""
        model = self._kernel_model()
        if model.kernel.name != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = model.predictor.linear_weights
        return public_csr(weights) if is_sparse(weights) else weights

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        tags.input_tags.positive_only = self.kernel == "chi2"
        return tags
