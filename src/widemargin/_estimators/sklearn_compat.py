"""Every private name of scikit-learn that the estimators rely on."""

from functools import lru_cache
from itertools import repeat
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import (
    Hidden,
    Interval,
    StrOptions,
    validate_parameter_constraints,
)

__all__ = ["CheckedEstimator", "Hidden", "Interval", "StrOptions", "check_parameters", "private"]

PLAIN_TYPES = frozenset({bool, int, float, str, type(None), type(...)})
# Where a fitted kernel SVM keeps its parts.
SVM_PARTS = {
    "gamma": "_gamma",
    "training rows": "_BaseLibSVM__Xfit",
    "is sparse": "_sparse",
    "vector counts": "_n_support",
    "coefficients": "_dual_coef_",
    "intercepts": "_intercept_",
    "has probabilities": "_effective_probability",
    "slopes": "_probA",
    "offsets": "_probB",
}


class CheckedEstimator(BaseEstimator):
    """A subclass lists the constraints on its own parameters, and inherits the others."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {}

    def __init_subclass__(cls, accepts: dict[str, list[Any]] | None = None, **rest: Any) -> None:
        super().__init_subclass__(**rest)
        if accepts is not None:
            cls._parameter_constraints = cls._parameter_constraints | accepts

    def _validate_params(self) -> None:
        """scikit-learn's check takes as long as a small fit, so plain values are checked once."""
        kind: Any = type(self)
        values = tuple(map(self.__dict__.get, self._parameter_constraints, repeat(...)))
        (_check_once if PLAIN_TYPES.issuperset(map(type, values)) else _check)(kind, *values)


def _check(kind: Any, *values: Any) -> None:
    """`values` are in the order of the constraints, with an ellipsis for one that is missing."""
    for name, value in zip(kind._parameter_constraints, values, strict=True):
        if value is not ...:
            (_check_one_once if type(value) in PLAIN_TYPES else _check_one)(kind, name, value)


def _check_one(kind: Any, name: str, value: Any) -> None:
    validate_parameter_constraints(kind._parameter_constraints, {name: value}, kind.__name__)


_check_once, _check_one_once = map(lru_cache(maxsize=1024, typed=True), (_check, _check_one))


def check_parameters(estimator: Any) -> None:
    estimator._validate_params()


def sklearn_machine(name: str) -> Any:
    """scikit-learn's own class, whatever a patch has put in ``sklearn.svm``."""
    from sklearn.svm import _classes  # most programs never need it

    return getattr(_classes, name)


def private(svm: Any, what: str) -> Any:
    name = SVM_PARTS[what]
    if not hasattr(svm, name):
        raise AttributeError(f"This {type(svm).__name__} does not keep its {what} in {name}.")
    return getattr(svm, name)


def set_private(svm: Any, parts: dict[str, Any]) -> None:
    vars(svm).update({SVM_PARTS[what]: value for what, value in parts.items()})
