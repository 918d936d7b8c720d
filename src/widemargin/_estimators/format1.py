"""Reads what format 1 stored, as far as both families share it.

A subclass that pickled ``vars(self)`` stored no state at all, but attributes and the records below.
"""

from collections import namedtuple
from types import SimpleNamespace
from typing import Any

import numpy as np

from widemargin._common.fields import Fields, State, matrix_state, record_state
from widemargin._common.sparse import canonical_csr, is_sparse

Kernel = SimpleNamespace
KernelModel = namedtuple(
    "KernelModel",
    "kernel support support_vectors n_support dual_coef intercept squared_norms imported",
)
Imported = namedtuple("Imported", "label_order any_width noise_scale density_marks")
Calibration = LinearCalibration = namedtuple("Calibration", "slopes offsets present")

# By their names in a state; the others follow from those.
ATTRIBUTES = {
    "n_features_in_": "features",
    "feature_names_in_": "feature_names",
    "classes_": "classes",
    "class_weight_": "class_weight",
    "_calibration": "calibration",
    "report_": "report",
    "n_iter_": "n_iter",
    "_model": "model",
    "_fitted_C": "C",
    "shape_fit_": "training_shape",
    "coef_": "coef",
    "intercept_": "intercept",
    "_dual": "dual",
    "_by_pairs": "by_pairs",
    "_absent": "absent",
}
DERIVED = ("support_", "support_vectors_", "n_support_", "dual_coef_", "gamma_", "fit_status_")


def upgrade(fitted: Any) -> State:
    """The fields of both families, as format 2 has them."""
    names = Fields(fitted, "fitted").raw("feature_names")
    labels, calibration = fitted.get("classes"), fitted.get("calibration")
    if isinstance(calibration, dict):
        calibration = calibration | {"converged": True, "decides": True}
    classes = {"labels": labels, "weights": fitted.get("class_weight"), "indicators": 0}
    return dict(fitted) | {
        "feature_names": np.array(names, object) if isinstance(names, list | tuple) else names,
        "classes": None if labels is None else classes,
        "calibration": calibration,
    }


def is_stored_in(attributes: dict[str, Any]) -> bool:
    return "_model" in attributes or "coef_" in attributes


def take_state(machine: str, attributes: dict[str, Any]) -> State:
    """Removes the fitted attributes, and returns the state that they amount to."""
    fitted = {field: attributes.pop(name, None) for name, field in ATTRIBUTES.items()}
    for name in DERIVED:
        attributes.pop(name, None)
    if (report := fitted["report"]) is not None:
        fitted["report"] = {name: np.array(report[name]) for name in report.dtype.names}
    fitted["calibration"] = record_state(fitted["calibration"])
    fitted["classes"] = None if fitted["classes"] is None else np.asarray(fitted["classes"])
    if (model := fitted.pop("model")) is not None:
        given = model.kernel.name == "callable"
        fitted |= model._asdict() | {
            "kernel": vars(model.kernel),
            "support_vectors": model.support_vectors if given else _numbers(model.support_vectors),
            "imported": record_state(model.imported),
            "training_shape": [int(length) for length in fitted["training_shape"]],
        }
    else:
        dual, absent = fitted["dual"], fitted["absent"]
        fitted |= {
            "coef": _numbers(fitted["coef"]),
            "intercept": _numbers(fitted["intercept"]),
            "dual": dual and {"multipliers": _numbers(dual[0]), "C": dual[1]},
            "by_pairs": bool(fitted["by_pairs"]),
            "absent": np.empty(0, np.intp) if absent is None else absent,
        }
    return {"format": 1, "machine": machine, "fitted": fitted}


def _numbers(values: Any) -> Any:
    if values is None:
        return None
    if is_sparse(values):
        return matrix_state(canonical_csr(values))
    return float(values) if np.ndim(values) == 0 else np.asarray(values, np.float64)
