"""What the classifiers of both families share: classes, probabilities and margins."""

from abc import abstractmethod
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from widemargin._common.devices import on_host
from widemargin._common.task import Classes, Examples, Task
from widemargin._common.types import Data, Floats, Ints, Labels, Seed
from widemargin._estimators import docs, targets
from widemargin._estimators.probabilities import ProbabilityMixin
from widemargin._estimators.sklearn_compat import Hidden, StrOptions

CLASSIFIER_PARAMETERS = {
    "probability": ["boolean", Hidden(StrOptions({"deprecated"}))],
    "class_weight": [None, dict, StrOptions({"balanced"})],
    "random_state": ["random_state"],
}


class Classifier(ClassifierMixin, ProbabilityMixin):
    class_weight: dict[Any, float] | str | None
    random_state: Seed
    _early_classes: Labels

    @abstractmethod
    def _squared_norms(self) -> Floats:
        """|w|^2 of each binary problem."""

    @abstractmethod
    def _signed_scores(self, X: Data, labels: Ints) -> tuple[Floats, Ints]:
        """y f(x) in each binary problem that a row's class is in, and which problems those are."""

    def _examples(self, X: Data, y: Any, sample_weight: ArrayLike | None) -> Examples:
        several = targets.has_several_columns(y)
        classes, labels = targets.check_indicators(y) if several else targets.check_labels(self, y)
        X = self._check_training_rows(X)
        weights = targets.check_weights(sample_weight, X, labels)
        if several:
            tasks = targets.indicator_tasks(self.class_weight, classes, labels, weights)
            by_label = np.array([task.class_weights for task in tasks])
            return Examples(X, tasks, Classes(classes, by_label, len(tasks)))
        totals = np.bincount(labels, weights, len(classes))
        factors = targets.class_weights(self.class_weight, classes, totals)
        return Examples(X, [Task(weights, labels, factors)], Classes(classes, factors))

    @wraps(ClassifierMixin.score, assigned=["__doc__"])
    def score(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        return float(super().score(X, on_host(y), on_host(sample_weight)))

    def _classes(self) -> Classes:
        classes: Classes | None = (self._fitted or self._record()).classes
        if classes is None:
            raise AttributeError("classes_ has not been set")
        return classes

    @property
    def classes_(self) -> Labels:
        if self._fitted is None and "_early_classes" in vars(self):
            return self._early_classes
        classes = self._classes()
        return np.arange(classes.indicators) if classes.indicators else classes.labels

    @classes_.setter
    def classes_(self, labels: Any) -> None:
        """Renames the classes. A model that is set by hand gets its parts in any order."""
        labels, fitted = np.asarray(labels), self._fitted or self._blank
        if fitted is None:  # a subclass sets them ahead of a fit, which then has its own
            self._early_classes = labels
        elif fitted.classes is None or not np.array_equal(labels, self.classes_):
            fits = fitted.classes and np.shape(fitted.classes.weights) == labels.shape
            weights = fitted.classes.weights if fits else None
            self._fitted = fitted._replace(classes=Classes(labels, weights))

    @property
    def class_weight_(self) -> Floats:
        weights = self._classes().weights
        if weights is None:
            raise AttributeError("class_weight_ is not known for this model")
        return weights

    @property
    def margin_(self) -> Floats:
        """1 / norm(w) in feature space, for each binary problem. The band is twice as wide.

        It is NaN where an indefinite kernel gives w no norm.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            return 1 / np.sqrt(self._squared_norms())

    @docs.takes(docs.LABELLED_ROWS)
    def functional_margin(self, X: Data, y: ArrayLike) -> Floats:
        """Return y f(x): negative for a wrong decision, and below 1 inside the band.

        Returns
        -------
        ndarray of shape (n_samples,)
            For each row, the least over the binary problems that its class is in.
        """
        return self._least_score(X, y)

    @docs.takes(docs.LABELLED_ROWS)
    def geometric_margin(self, X: Data, y: ArrayLike) -> Floats:
        """Return y f(x) / norm(w): the signed distance to the boundary in feature space.

        Returns
        -------
        ndarray of shape (n_samples,)
            For each row, the least over the binary problems that its class is in.
        """
        scores, problems = self._signed_scores(X, targets.label_indices(self._classes(), X, y))
        with np.errstate(invalid="ignore"):  # 0 * inf, where w is zero
            least: Floats = (scores * self.margin_[problems]).min(axis=1)
        return least

    @docs.takes(docs.LABELLED_ROWS)
    def slack(self, X: Data, y: ArrayLike) -> Floats:
        """Return max(0, 1 - y f(x)), the hinge loss. The largest often mark mislabelled rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            For each row, the greatest over the binary problems that its class is in.
        """
        return np.maximum(1 - self._least_score(X, y), 0)

    def _least_score(self, X: Data, y: ArrayLike) -> Floats:
        scores, _ = self._signed_scores(X, targets.label_indices(self._classes(), X, y))
        least: Floats = scores.min(axis=1)
        return least

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
