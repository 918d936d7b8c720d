"""The kernel classifiers."""

from typing import Any

import numpy as np

from widemargin._common import pairs
from widemargin._common.types import Data, Floats, Ints, Labels, Seed
from widemargin._core import MachineKind
from widemargin._estimators import docs
from widemargin._estimators.base import FRACTION, POSITIVE_OR_INFINITE
from widemargin._estimators.classifier import CLASSIFIER_PARAMETERS, Classifier
from widemargin._estimators.kernel_base import MAX_SUPPORT, KernelMachine
from widemargin._estimators.probabilities import predicts_most_probable
from widemargin._estimators.sklearn_compat import StrOptions
from widemargin._kernel.kernels import KernelFunction

ATTRIBUTES = f"{docs.CLASS_ATTRIBUTES}\n{docs.KERNEL_ATTRIBUTES}"


class KernelClassifier(
    Classifier,
    KernelMachine,
    accepts={
        **CLASSIFIER_PARAMETERS,
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
    },
):
    decision_function_shape: str
    break_ties: bool

    @docs.takes(docs.ROWS)
    def decision_function(self, X: Data) -> Floats:
        """Return decision values, accurate in float64.

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            For two classes, f(x), positive for ``classes_[1]``. For more, by
            ``decision_function_shape``: each class's votes plus a tie-breaking fraction, or each
            pair's f(x), positive for its first class. For an indicator matrix, each label's f(x).
        """
        model = self._kernel_model()
        if model.classes > 2 and self.decision_function_shape == "ovr":
            return model.predictor.one_vs_rest(self._check_queries(X), self._context())
        return self._decide(X)[:, 0] if model.classes == 2 else self._decide(X)

    @docs.takes(docs.ROWS)
    def predict(self, X: Data) -> Labels:
        """Return each row's class, by the vote of the pairs.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_labels)
            Labels from ``classes_``, or an indicator matrix.
        """
        model, classes = self._kernel_model(), self._classes()
        if not classes.indicators and len(classes.labels) != model.classes:
            raise ValueError(
                f"classes_ has {len(classes.labels)} labels, which do not match the fit."
            )
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if predicts_most_probable(self):
            winners = self._probabilities(X).argmax(axis=1)
        elif model.classes == 0:
            winners = self._decide(X) > 0
        elif self.break_ties and model.classes > 2:
            winners = self.decision_function(X).argmax(axis=1)  # as scikit-learn does
        else:
            winners = model.predictor.predict(self._check_queries(X), self._context())
        return np.asarray(classes.labels.take(winners))

    @property
    def label_order_(self) -> Labels:
        """The labels as a LIBSVM model file lists them. The earlier wins a tied vote."""
        model = self._kernel_model()
        return self.classes_.take(model.label_order) if model.classes else self.classes_

    @property
    def probB_(self) -> Floats:
        """The offset of each sigmoid, in LIBSVM's signs; empty without ``probability=True``."""
        offsets = super().probB_
        return -offsets if self._kernel_model().classes == 2 else offsets

    def _probabilities(self, X: Data) -> Floats:
        X, calibration = self._check_queries(X), self._record().calibration
        return self._kernel_model().predictor.probabilities(X, calibration, self._context())

    def _squared_norms(self) -> Floats:
        return self._kernel_model().squared_norms(self._context())

    def _signed_scores(self, X: Data, labels: Ints) -> tuple[Floats, Ints]:
        X, model = self._check_queries(X), self._kernel_model()
        problems, signs = pairs.own_pairs(labels, model.classes)
        scores = signs * model.own_scores(X, problems, self._context())
        # Against a class without weight there is no boundary, only a constant vote.
        constant = (np.diff(model.coefficients.indptr) == 0) & (model.intercept != 0)
        return np.where(constant[problems] & (scores > 0), np.inf, scores), problems


@docs.public_machine(ATTRIBUTES)
class SVC(KernelClassifier, accepts={"C": [POSITIVE_OR_INFINITE], "max_support": MAX_SUPPORT}):
    """Support vector classifier, with a soft or a hard margin.

    It minimises ``norm(w)**2 / 2 + C * sum(slack)`` in the kernel's feature space, for each pair
    of classes.

    Examples
    --------
    >>> from widemargin import SVC
    >>> model = SVC(kernel="linear", C=float("inf")).fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
    >>> model.coef_, model.intercept_
    (array([[0.5, 0.5]]), array([-2.]))
    """

    _kind = MachineKind.c_svc

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        max_support: int | None = None,
        device: str = "cpu",
    ) -> None:
        self._store(locals())


@docs.public_machine(
    ATTRIBUTES,
    nu="""nu : float, default=0.5
    In (0, 1]: at most this share of each pair's weight lies inside the band or beyond, and at
    least this share is support vectors. It cannot exceed twice the smaller class's share.""",
)
class NuSVC(KernelClassifier, accepts={"nu": [FRACTION]}):
    """Support vector classifier, set by the share of margin errors in place of C.

    Examples
    --------
    >>> from widemargin import NuSVC
    >>> NuSVC(nu=0.5).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[0.5], [4.5]])
    array(['a', 'b'], dtype='<U1')
    """

    _kind = MachineKind.nu_svc

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: str = "cpu",
    ) -> None:
        self._store(locals())
