"""What the classifiers of both families share: classes, probabilities and margins."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from widemargin._common.task import Classes, Examples
from widemargin._common.types import Data, Floats, Labels, Seed
from widemargin._estimators.margins import MarginMixin
from widemargin._estimators.probabilities import ProbabilityMixin
from widemargin._estimators.sklearn_compat import Hidden, StrOptions
from widemargin._estimators.targets import classification_examples

CLASSIFIER_PARAMETERS = {
    "probability": ["boolean", Hidden(StrOptions({"deprecated"}))],
    "class_weight": [None, dict, StrOptions({"balanced"})],
    "random_state": ["random_state"],
}


class Classifier(ClassifierMixin, MarginMixin, ProbabilityMixin):
    class_weight: dict[Any, float] | str | None
    random_state: Seed
    _early_classes: Labels

    def _examples(self, X: Data, y: Any, sample_weight: ArrayLike | None) -> Examples:
        return classification_examples(self, X, y, sample_weight, self._check_training_rows)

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
        labels, fitted = np.asarray(labels), self._fitted or self._blank_record()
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
