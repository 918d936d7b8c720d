"""The linear classifier."""

from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils._param_validation import StrOptions

from widemargin import _pairs
from widemargin._base import POSITIVE_OR_INFINITE
from widemargin._config import Run
from widemargin._docs import LINEAR_ATTRIBUTES, LINEAR_PARAMETERS, documented
from widemargin._linear_calibration import calibrate
from widemargin._linear_machine import ADVICE, LinearMachine
from widemargin._linear_training import (
    LinearModel,
    LinearSolution,
    LinearTrainer,
    Objective,
    present_classes,
)
from widemargin._margins import MarginMixin
from widemargin._platt import FOLDS
from widemargin._probabilities import ProbabilityMixin
from widemargin._progress import progress_bar
from widemargin._report import NotSeparableError, shortfalls, with_status
from widemargin._task import Task
from widemargin._types import Data, Floats, Ints, Labels, Seed
from widemargin._validation import check_labels, check_matrix, check_weights, class_weights

ATTRIBUTES = f"""\
coef_ : ndarray of shape (1, n_features) for two classes, or (n_classes, n_features)
    The weights, which prediction reads.
intercept_ : ndarray of shape (1,) or (n_classes,)
    The constants; 0.0 with ``fit_intercept=False``.
classes_ : ndarray of shape (n_classes,)
    The labels, sorted.
class_weight_ : ndarray of shape (n_classes,)
    The factor on each class's weights.
{LINEAR_ATTRIBUTES}"""


@documented(
    ATTRIBUTES,
    **LINEAR_PARAMETERS,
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
class LinearSVC(ClassifierMixin, LinearMachine, MarginMixin, ProbabilityMixin):
    """Linear support vector classifier, solved to a proven optimum.

    It minimises ``penalty(w) + C * sum(loss)``.

    Examples
    --------
    >>> from widemargin import LinearSVC
    >>> model = LinearSVC(C=float("inf"), tol=1e-9).fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
    >>> model.coef_.round(6), model.intercept_.round(6)
    (array([[0.5, 0.5]]), array([-2.]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **LinearMachine._parameter_constraints,
        "penalty": [StrOptions({"l1", "l2"})],
        "loss": [StrOptions({"hinge", "squared_hinge"})],
        "C": [POSITIVE_OR_INFINITE],
        "multi_class": [StrOptions({"ovr", "crammer_singer"})],
        "class_weight": [None, dict, StrOptions({"balanced"})],
        "probability": ["boolean"],
    }
    # What the margins need to know of the fit; the defaults suit a model that was set by hand.
    _by_pairs = False  # Crammer and Singer's boundaries lie between pairs of classes
    _absent: NDArray[np.intp] = np.empty(0, np.intp)  # the classes without weight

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

    def _objective(self) -> Objective:
        if self.multi_class == "crammer_singer":
            return self._shared_objective()
        if self.penalty == "l1" and self.loss == "hinge":
            raise ValueError(
                "The combination of penalty='l1' and loss='hinge' is not supported. Use "
                "loss='squared_hinge' or penalty='l2'."
            )
        if self.penalty == "l1" and np.isinf(self.C):
            raise ValueError("C=inf is not supported with penalty='l1'. Use a finite C.")
        return self._shared_objective()._replace(
            squared=self.loss == "squared_hinge", l1=self.penalty == "l1"
        )

    def _fit(self, X: Data, y: Any, sample_weight: ArrayLike | None, run: Run) -> list[str]:
        objective, joint = self._objective(), self.multi_class == "crammer_singer"
        self.classes_, labels = check_labels(self, y)
        X = check_matrix(self, X, reset=True)
        task = Task(check_weights(sample_weight, X, labels), labels, len(self.classes_))
        self.class_weight_ = class_weights(self.class_weight, self.classes_, labels, task.weights)
        self._by_pairs = joint and task.classes > 2
        self._absent = np.flatnonzero(~present_classes(task, self.class_weight_))
        trainer = LinearTrainer(objective, X, self._options(), self.class_weight_, joint)
        model, messages = self._train(trainer, task, run)
        self._calibration = None
        return messages + (self._calibrate(trainer, task, model, run) if self.probability else [])

    def _refuse_failure(self, solution: LinearSolution) -> None:
        for problem in with_status(solution.reports, "unbounded"):
            if self._by_pairs:
                subject = "The classes cannot be separated by linear functions"
            elif len(self.classes_) == 2:
                subject = "Classes {} and {} cannot be separated".format(*self.classes_)
            else:
                subject = f"Class {self.classes_[problem]} cannot be separated from the rest"
            with np.errstate(divide="ignore"):
                bound = 1 / solution.reports["norm_bound"][problem]
            raise NotSeparableError(
                f"{subject}: the margin is at most {bound:.2g}. Use a finite C, which allows for "
                "errors, or SVC with a nonlinear kernel."
            )
        super()._refuse_failure(solution)

    def _calibrate(
        self, trainer: LinearTrainer, task: Task, model: LinearModel, run: Run
    ) -> list[str]:
        title = f"{type(self).__name__}'s calibration"
        problems = FOLDS * len(self.report_)
        with progress_bar(
            run, self.verbose, title, problems, self.tol, unit="problem", measure="gap"
        ) as watched:
            self._calibration, reports = calibrate(trainer, task, model, self.random_state, watched)
        return shortfalls(reports, title, self.tol, ADVICE)

    def decision_function(self, X: Data) -> Floats:
        """Return ``X @ coef_.T + intercept_``, in float64.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, one value a row, positive for ``classes_[1]``.
        """
        scores = self._decide(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Data) -> Labels:
        """Return each row's class: by decision value, or by probability with ``probability=True``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        calibrated = self.probability and self._calibration is not None
        scores = self._probabilities(X) if calibrated else self.decision_function(X)
        winners = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)
        return np.asarray(self.classes_).take(winners)

    def _probabilities(self, X: Data) -> Floats:
        probabilities: Floats = self._calibration.probabilities(self._decide(X))
        return probabilities

    def _squared_norms(self) -> Floats:
        coef = self.coef_.toarray() if sp.issparse(self.coef_) else np.atleast_2d(self.coef_)
        if not self._by_pairs:
            return np.asarray(np.square(coef).sum(axis=1))
        pairs = zip(*_pairs.sides(len(coef)), strict=True)
        return np.array([np.square(coef[first] - coef[second]).sum() for first, second in pairs])

    def _signed_scores(self, X: Data, labels: Ints) -> tuple[Floats, Ints]:
        scores, classes = self._decide(X), len(self.classes_)
        own = labels[:, None] == np.arange(classes)[-scores.shape[1] :]
        # Against a class without weight there is no boundary.
        walkover = np.isin(np.arange(scores.shape[1]), self._absent) & ~own
        if self._by_pairs:
            leads = np.where(walkover, np.inf, scores[own][:, None] - scores)
            return leads[~own].reshape(len(labels), -1), _pairs.own_pairs(labels, classes)[0]
        problems = np.broadcast_to(np.arange(scores.shape[1]), scores.shape)
        return np.where(walkover, np.inf, np.where(own, scores, -scores)), problems
