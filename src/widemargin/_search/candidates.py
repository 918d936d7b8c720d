"""A point of the grid, and the machine in it.

That may stand in Pipelines, and in TransformedTargetRegressor or CalibratedClassifierCV. Such a
wrapper is fitted whole on each fold.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from copy import copy
from numbers import Real
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import sklearn  # loads the wrappers' modules on first use
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from widemargin._estimators.base import BaseMachine

Params: TypeAlias = dict[str, Any]
T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)


class Candidate(NamedTuple):
    number: int
    params: Params
    estimator: Any  # unfitted, with the parameters set
    machine: Any  # a part of it
    pairwise: bool  # whether X is a precomputed kernel
    preprocessing_key: Hashable  # equal where the machine sees the same rows
    path_key: Hashable  # equal where only C differs

    @classmethod
    def of(cls, number: int, base: Any, params: Params) -> "Candidate":
        estimator = clone(base).set_params(**clone(params, safe=False))
        prefix, machine = find_machine(estimator)
        earlier = {key: params[key] for key in params if not f"{key}__".startswith(prefix)}
        routed = sklearn.get_config()["enable_metadata_routing"]
        routing = repr(machine.get_metadata_routing()) if routed else None
        pairwise = get_tags(estimator).input_tags.pairwise
        key, path = (_identity(earlier), prefix, pairwise, routing), params | {f"{prefix}C": 0}
        return cls(number, params, estimator, machine, pairwise, key, _identity(path))

    @property
    def step(self) -> Any:
        """What each fold fits: the machine, or a wrapper around it."""
        return final_step(self.estimator)[1]

    @property
    def effort(self) -> float:
        """Fits take longer as C rises."""
        C = getattr(self.machine, "C", 0)
        return float(C) if isinstance(C, Real) else 0.0


def _identity(params: Params) -> Hashable:
    """Numbers and strings count by value, and other objects, which may not compare, by address."""
    return frozenset(
        (key, repr(value) if np.isscalar(value) else id(value)) for key, value in params.items()
    )


def final_step(estimator: Any) -> tuple[str, Any]:
    """The last step of a Pipeline, however nested, after the prefix of its parameters."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, last = estimator.steps[-1]
    prefix, machine = final_step(last)
    return f"{name}__{prefix}", machine


def inner_name(step: Any) -> str | None:
    """The parameter that holds a wrapper's estimator; None if `step` is no wrapper."""
    if isinstance(step, BaseMachine):
        return None
    if isinstance(step, sklearn.compose.TransformedTargetRegressor):
        return "regressor"
    return "estimator" if isinstance(step, sklearn.calibration.CalibratedClassifierCV) else None


def find_machine(estimator: Any) -> tuple[str, Any]:
    """As `final_step`, but through wrappers too."""
    prefix, step = final_step(estimator)
    if (name := inner_name(step)) is None or getattr(step, name) is None:
        return prefix, step
    inner, machine = find_machine(getattr(step, name))
    return f"{prefix}{name}__{inner}", machine


def with_final_step(estimator: Any, step: Any) -> Any:
    """The same transformers, not copies, in front of another last step."""
    if not isinstance(estimator, Pipeline):
        return step
    name, last = estimator.steps[-1]
    pipeline = copy(estimator)
    pipeline.steps = [*estimator.steps[:-1], (name, with_final_step(last, step))]
    return pipeline


def fitted_machines(estimator: Any) -> list[Any]:
    """A wrapper fits copies of its machine: in calibration, one for each of its own folds."""
    step = final_step(estimator)[1]
    if inner_name(step) == "regressor":
        return fitted_machines(step.regressor_)
    if inner_name(step) == "estimator":
        return [m for each in step.calibrated_classifiers_ for m in fitted_machines(each.estimator)]
    return [step]


def weight_keyword(estimator: Any) -> str:
    """The argument of the estimator's `fit` that takes sample weights to its machine."""
    prefix, step = final_step(estimator)
    passes_on = inner_name(step) == "regressor"
    return prefix + (weight_keyword(step.regressor) if passes_on else "sample_weight")


def device_of(estimator: Any) -> Any:
    machine = find_machine(estimator)[1]
    return getattr(machine, "device", "cpu") if isinstance(machine, BaseMachine) else "cpu"


def is_plain(step: Any) -> bool:
    """Whether it is one of our machines, and no subclass does more in `fit`."""
    return isinstance(step, BaseMachine) and type(step).fit is BaseMachine.fit


def grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
