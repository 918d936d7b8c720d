"""The versioned state that model files and pickles share. See docs/file-format.md.

A release reads every earlier format. So never change what a field means: raise `FORMAT`, and
upgrade older states as they are read. tests/fixtures holds each format's files.
"""

from typing import Any

import numpy as np

from widemargin._common.fields import BadModelError, Fields, State, require
from widemargin._estimators import format1
from widemargin._kernel import state as kernel_state
from widemargin._linear import state as linear_state
from widemargin._version import __version__

FORMAT = 2
RECORD = "_fitted"  # the attribute that holds an estimator's record
# What a state stands for: the record, and what scikit-learn's input checks keep beside it.
ATTRIBUTES = (RECORD, "n_features_in_", "feature_names_in_")


def capture(machine: str, attributes: dict[str, Any]) -> State:
    """Everything but the parameters."""
    record, features, names = map(attributes.get, ATTRIBUTES)
    fitted = None
    if record is not None:
        fitted = _family(machine).capture(record) | {
            "features": None if features is None else int(features),
            "feature_names": None if names is None else np.asarray(names, object),
        }
    return {"format": FORMAT, "written_by": __version__, "machine": machine, "fitted": fitted}


def restore(machine: str, state: Any) -> dict[str, Any]:
    """Check a state, and return the attributes that it stands for."""
    version, header = check_format(state), Fields(state)
    held = header.raw("machine")
    require(isinstance(held, str) and held == machine, f"it holds no {machine}")
    if not header.has("fitted"):
        return {}
    family, fitted = _family(machine), header.raw("fitted")
    if version == 1:
        fitted = format1.upgrade(fitted, family is linear_state)
    fields = Fields(fitted, "fitted")
    features = fields.integer("features") if fields.has("features") else None
    names = None
    if fields.has("feature_names"):
        names = fields.array("feature_names", "OU", (features,))
        require(all(isinstance(name, str) for name in names), "a feature name is not a string")
    record = family.restore(fields, features)
    require(machine.endswith("SVC") or record.classes is None, f"{machine} has no classes")
    if family is kernel_state:
        require(record.classes or not machine.endswith("SVC"), "classes is missing")
        require(machine != "OneClassSVM" or len(record.reports) == 1, "it has several outputs")
    values = zip(ATTRIBUTES, (record, features, names), strict=True)
    return {name: value for name, value in values if value is not None}


def opened(attributes: dict[str, Any]) -> dict[str, Any]:
    """Notes the GPU that a stored model names, as this machine may lack it."""
    device = attributes.get("device", "cpu")
    return attributes if device == "cpu" else attributes | {"_stored_device": device}


def check_format(state: Any) -> int:
    version = Fields(state).integer("format", 1)
    if version > FORMAT:
        raise BadModelError(
            f"is newer than this release can read: it has format version {version}, from "
            f"widemargin {state.get('written_by')!s:.40}, and widemargin {__version__} reads up to "
            f"format {FORMAT}. Upgrade widemargin"
        )
    return version


def _family(machine: str) -> Any:
    return linear_state if machine.startswith("Linear") else kernel_state
