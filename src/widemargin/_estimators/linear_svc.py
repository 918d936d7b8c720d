"""The linear classifier."""

from typing import Any

import numpy as np

from widemargin._common.context import Context
from widemargin._common.types import Data, Floats, Ints, Labels, Seed
from widemargin._core import Readout, ReadoutKind
from widemargin._estimators import docs
from widemargin._estimators.base import POSITIVE_OR_INFINITE
from widemargin._estimators.classifier import CLASSIFIER_PARAMETERS, Classifier
from widemargin._estimators.linear_base import LinearMachine
from widemargin._estimators.probabilities import predicts_most_probable
from widemargin._estimators.sklearn_compat import StrOptions
from widemargin._linear.settings import LinearSettings

ATTRIBUTES = f"""\
coef_ : ndarray of shape (1, n_features) for two classes, or (n_classes, n_features)
    The weights, which prediction reads.
intercept_ : ndarray of shape (1,) or (n_classes,)
    The constants; 0.0 with ``fit_intercept=False``.
{docs.CLASS_ATTRIBUTES}
{docs.LINEAR_ATTRIBUTES}"""


@docs.public_machine(
    ATTRIBUTES,
    **docs.LINEAR_PARAMETERS,
    penalty="""penalty : {"l2", "l1"}, default="l2"
    ``norm(w)**2 / 2``, or ``sum(abs(w))``, which sets weights to zero and needs the squared
    hinge.""",
    loss="""loss : {"squared_hinge", "hinge"}, default="squared_hinge"
    A row's slack, ``max(0, 1 - y f(x))``, squared or as it is.""",
    C="""C : float, default=1.0
    The price of a row's loss, against the penalty. ``numpy.inf`` allows no loss and frees the
    intercept; ``fit`` raises ``NotSeparableError`` if no hyperplane can do that.""",
    multi_class="""multi_class : {"ovr", "crammer_singer"}, default="ovr"
    One problem for each class against the rest, or one for all, in which a row's loss is its hinge
    against the strongest other class. That one ignores ``penalty`` and ``loss``.""",
    class_weight="""class_weight : dict or "balanced", default=None
    Factors on the sample weights, by class. "balanced" gives each class the same total weight. In
    one-vs-rest with more than two classes, a factor applies only in its class's own problem.""",
)
class LinearSVC(
    Classifier,
    LinearMachine,
    accepts={
        "penalty": [StrOptions({"l1", "l2"})],
        "loss": [StrOptions({"hinge", "squared_hinge"})],
        "C": [POSITIVE_OR_INFINITE],
        "multi_class": [StrOptions({"ovr", "crammer_singer"})],
        **CLASSIFIER_PARAMETERS,
    },
):
    """Linear support vector classifier, solved to a proven optimum.

    It minimises ``penalty(w) + C * sum(loss)``.

    Examples
    --------
    >>> from widemargin import LinearSVC
    >>> model = LinearSVC(C=float("inf"), tol=1e-9).fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
    >>> model.coef_.round(6), model.intercept_.round(6)
    (array([[0.5, 0.5]]), array([-2.]))
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = 0,
        random_state: Seed = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        probability: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _settings(self, context: Context) -> LinearSettings:
        if self.multi_class == "crammer_singer":
            return self._settings_for(crammer_singer=True)
        if self.penalty == "l1" and self.loss == "hinge":
            raise ValueError(
                "The combination of penalty='l1' and loss='hinge' is not supported. Use "
                "loss='squared_hinge' or penalty='l2'."
            )
        if self.penalty == "l1" and np.isinf(self.C):
            raise ValueError("C=inf is not supported with penalty='l1'. Use a finite C.")
        return self._settings_for(squared=self.loss == "squared_hinge", l1=self.penalty == "l1")

    @docs.takes(docs.LINEAR_ROWS)
    def decision_function(self, X: Data) -> Floats:
        """Return ``X @ coef_.T + intercept_``, in float64.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, one value a row, positive for ``classes_[1]``.
        """
        scores = self._decide(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @docs.takes(docs.LINEAR_ROWS)
    def predict(self, X: Data) -> Labels:
        """Return each row's class, by its decision values.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_labels)
            Labels from ``classes_``, or an indicator matrix.
        """
        by_probability = predicts_most_probable(self)
        scores = self._probabilities(X) if by_probability else self.decision_function(X)
        classes = self._classes()
        if not classes.matches(1 if scores.ndim == 1 else scores.shape[1]):
            raise ValueError(f"classes_ has {len(self.classes_)} labels, which do not match coef_.")
        by_sign = scores.ndim == 1 or classes.indicators
        winners: Any = scores > 0 if by_sign else scores.argmax(axis=1)
        return np.asarray(classes.labels.take(winners))

    def _probabilities(self, X: Data) -> Floats:
        scores, calibration = self._decide(X), self._record().calibration
        shape = scores.shape[1], len(calibration.present)
        readout = Readout(ReadoutKind.normalised, *shape, None, calibration)
        return readout.apply(scores, Context.start(self.n_jobs))

    def _squared_norms(self) -> Floats:
        norms: Floats = self._record().squared_norms()
        return norms

    def _signed_scores(self, X: Data, labels: Ints) -> tuple[Floats, Ints]:
        signed: tuple[Floats, Ints] = self._record().signed_scores(self._decide(X), labels)
        return signed
