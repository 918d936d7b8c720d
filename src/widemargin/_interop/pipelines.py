"""Takes apart a fitted machine, a Pipeline that ends in one, or a search around either."""

from copy import copy, deepcopy
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from widemargin._common.types import Data, Floats
from widemargin._estimators.base import MACHINES, BaseMachine, machine_name, record_of
from widemargin._linear.model import LinearFit


class Stages(NamedTuple):
    """What a row goes through in a prediction."""

    transformers: list[Any]
    machine: Any

    @classmethod
    def of(cls, model: Any) -> "Stages":
        if hasattr(model, "refit"):
            check_is_fitted(model)
            if not hasattr(model, "best_estimator_"):
                raise ValueError("The search has no model: fit it with refit=True.")
            return cls.of(model.best_estimator_)
        *transformers, machine = steps_of(model) or [model]
        if transformers and hasattr(machine, "refit"):
            last = cls.of(machine)
            return cls(transformers + last.transformers, last.machine)
        if not isinstance(machine, BaseMachine):
            raise TypeError(
                "Expected a widemargin model, or a Pipeline or search around one, but got "
                f"{type(machine).__module__}.{type(machine).__name__}."
            )
        record_of(machine)
        return cls(transformers, machine)

    def transform(self, X: Data) -> Data:
        """X as it reaches the machine. A transformer may work in place, so it gets a copy."""
        X = deepcopy(X) if self.transformers else X
        for step in self.transformers:
            X = step.transform(X)
        return X

    @property
    def feature_names(self) -> Any:
        """Those that the first stage was fitted with, or None."""
        return getattr([*self.transformers, self.machine][0], "feature_names_in_", None)


def steps_of(model: Any) -> list[Any]:
    """A Pipeline's steps, however nested, without those that a prediction skips."""
    if isinstance(model, Pipeline):
        return [step for _, part in model.steps for step in steps_of(part)]
    is_sampler = hasattr(model, "fit_resample")  # imbalanced-learn's, which act in fit alone
    return [] if model in (None, "passthrough") or is_sampler else [model]


def refuse_own_outputs(machine: Any, verb: str) -> None:
    """For work that reads the fitted arrays, and would miss what a subclass makes of them."""
    plain = MACHINES[machine_name(machine)]
    for method in ("predict", "decision_function"):
        if getattr(type(machine), method, None) is not getattr(plain, method, None):
            raise TypeError(f"{type(machine).__name__} has its own {method}, so cannot be {verb}.")


def decision_values(machine: Any, X: Data, *, check_names: bool = True) -> Floats:
    """Rows by decision functions, of one of our machines or of scikit-learn's."""
    machine = copy(machine)
    machine.decision_function_shape = "ovo"
    if not check_names:
        vars(machine).pop("feature_names_in_", None)
    values: Floats = getattr(machine, "decision_function", machine.predict)(X)
    return values.reshape(len(values), -1)


def output_count(machine: Any) -> int:
    """The number of columns that y had."""
    classes = record_of(machine).classes
    return function_count(machine) if classes is None else int(classes.indicators or 1)


def function_count(machine: Any) -> int:
    if isinstance(record_of(machine), LinearFit):
        return int(machine.coef_.shape[0]) if machine.coef_.ndim == 2 else 1
    return len(machine.intercept_)
