"""The versioned state that model files and pickles share. See docs/files.md.

A release reads every earlier format. So never change what a field of format 1 means: raise
`FORMAT`, and upgrade older states as they are read. tests/fixtures holds each format's files.
"""

from typing import Any

from sklearn.base import ClassifierMixin

from widemargin._base import BaseMachine
from widemargin._classifiers import SVC, NuSVC
from widemargin._linear_classifier import LinearSVC
from widemargin._linear_machine import LinearMachine
from widemargin._linear_regressor import LinearSVR
from widemargin._one_class import OneClassSVM
from widemargin._regressors import SVR, NuSVR
from widemargin._version import __version__
from widemargin.io import _kernel_state, _linear_state
from widemargin.io._faults import BadModelError, require
from widemargin.io._fields import Fields, State

FORMAT = 1
MACHINES: dict[str, type[BaseMachine]] = {
    machine.__name__: machine
    for machine in (SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR)
}


def machine_name(model: object) -> str:
    """The name of the machine that `model` is, or derives from."""
    for name, machine in MACHINES.items():
        if isinstance(model, machine):
            return name
    kind = type(model)
    raise TypeError(
        f"Expected one of widemargin's machines ({', '.join(MACHINES)}), but got "
        f"{kind.__module__}.{kind.__qualname__}. Take the machine out of a pipeline or a search, "
        "and convert scikit-learn's with from_sklearn."
    )


def capture(model: BaseMachine) -> State:
    """Everything but the parameters."""
    fitted = None
    if model.__sklearn_is_fitted__():
        fitted = feature_state(model) | _family(model).capture(model)
    name = machine_name(model)
    return {"format": FORMAT, "written_by": __version__, "machine": name, "fitted": fitted}


def feature_state(model: Any) -> State:
    features = getattr(model, "n_features_in_", None)
    names = getattr(model, "feature_names_in_", None)
    return {"features": None if features is None else int(features), "feature_names": names}


def fitted_attributes(model: BaseMachine) -> set[str]:
    """The attributes that `capture` stands for."""
    if not model.__sklearn_is_fitted__():
        return set()
    family = _family(model)
    of_classes = family.CLASSIFIER_ATTRIBUTES if isinstance(model, ClassifierMixin) else ()
    return {"n_features_in_", "feature_names_in_", *family.ATTRIBUTES, *of_classes}


def check_format(state: Any) -> None:
    version = Fields(state).integer("format", 1)
    if version > FORMAT:
        raise BadModelError(
            f"is newer than this release can read: it has format version {version}, from "
            f"widemargin {state.get('written_by')!s:.40}, and widemargin {__version__} reads up to "
            f"format {FORMAT}. Upgrade widemargin"
        )


def restore_fitted(model: BaseMachine, fitted: Any) -> None:
    """Check the fitted part of a state, and set the attributes that follow from it."""
    fields = Fields(fitted, "fitted")
    features = None
    if fields.has("features"):
        features = model.n_features_in_ = fields.integer("features")
    if fields.has("feature_names"):
        names = model.feature_names_in_ = fields.array("feature_names", "OU", (features,))
        require(all(isinstance(name, str) for name in names), "a feature name is not a string")
    _family(model).restore(model, fields, features)


def _family(model: BaseMachine) -> Any:
    return _linear_state if isinstance(model, LinearMachine) else _kernel_state
