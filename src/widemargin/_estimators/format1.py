"""Upgrades a state of format 1, as docs/file-format.md compares it with format 2.

A subclass that pickled ``vars(self)`` stored no state at all, but attributes and the records below.
"""

from collections import namedtuple
from types import SimpleNamespace
from typing import Any

import numpy as np

from widemargin._common import pairs
from widemargin._common.fields import Fields, State, plain, report_state
from widemargin._common.report import blank_reports
from widemargin._common.sparse import canonical_csr, is_sparse
from widemargin._linear.state import REPORT_COLUMNS

Kernel = SimpleNamespace
KernelModel = namedtuple(
    "KernelModel",
    "kernel support support_vectors n_support dual_coef intercept squared_norms imported",
)
Imported = namedtuple("Imported", "label_order any_width noise_scale density_marks")
Calibration = LinearCalibration = namedtuple("Calibration", "slopes offsets present")

# Without its underscores, each is a field of a state, or follows from those.
FITTED = (
    "classes_ class_weight_ _calibration report_ n_iter_ _model coef_ intercept_ _dual _by_pairs "
    "_absent support_ support_vectors_ n_support_ dual_coef_ gamma_ fit_status_"
)
RENAMED = {
    "n_features_in_": "features",
    "feature_names_in_": "feature_names",
    "_fitted_C": "C",
    "shape_fit_": "training_shape",
}


def upgrade(fitted: Any, is_linear: bool) -> State:
    names = Fields(fitted, "fitted").raw("feature_names")
    labels, calibration = fitted.get("classes"), fitted.get("calibration")
    if isinstance(calibration, dict):
        calibration = calibration | {"converged": True, "decides": True}
    classes = {"labels": labels, "weights": fitted.get("class_weight"), "indicators": 0}
    state: State = fitted | {
        "feature_names": np.array(names, object) if isinstance(names, list | tuple) else names,
        "classes": None if labels is None else classes,
        "calibration": calibration,
    }
    (_upgrade_linear if is_linear else _upgrade_kernel)(state, Fields(state))
    return state


def _upgrade_kernel(state: State, fields: Fields) -> None:
    classes = len(fields.classes().labels) if fields.has("classes") else 0
    vectors = len(fields.array("support", "i", (None,)))
    dual_coef = fields.floats("dual_coef", (max(classes - 1, 1), vectors))
    n_support = fields.counts("n_support", max(classes, 1), vectors)
    state["coefficients"] = plain(pairs.from_dual_coef(dual_coef, n_support))
    if calibration := fields.calibration(pairs.pair_count(classes), classes):
        offsets = -calibration.offsets if classes == 2 else calibration.offsets
        state["calibration"] |= {"offsets": offsets, "decides": not fields.has("imported")}
    if isinstance(state.get("imported"), dict):
        state["imported"] = state["imported"] | {"zero_based": False}
    state |= {"checkpoint": None, "weights": None, "capped": False, "training_rows": None}


def _upgrade_linear(state: State, fields: Fields) -> None:
    if isinstance(fields.raw("intercept"), np.ndarray):  # it could have any shape
        state["intercept"] = state["intercept"].ravel()
    if state.get("report") is None and state.get("n_iter") is not None:
        state["report"] = report_state(blank_reports(1, fields.integer("n_iter")), REPORT_COLUMNS)
    state.setdefault("by_pairs", False)  # a regressor had neither
    state.setdefault("absent", np.empty(0, np.intp))


def is_stored_in(attributes: dict[str, Any]) -> bool:
    return "_model" in attributes or "coef_" in attributes


def take_state(machine: str, attributes: dict[str, Any]) -> State:
    """Removes the fitted attributes, and returns the state that they amount to."""
    fields = {name: name.strip("_") for name in FITTED.split()} | RENAMED
    fitted = {field: attributes.pop(name, None) for name, field in fields.items()}
    if (report := fitted["report"]) is not None:
        fitted["report"] = {name: np.array(report[name]) for name in report.dtype.names}
    fitted["calibration"] = plain(fitted["calibration"])
    fitted["classes"] = None if fitted["classes"] is None else np.asarray(fitted["classes"])
    if (model := fitted["model"]) is not None:
        given = model.kernel.name == "callable"
        fitted |= model._asdict() | {
            "kernel": vars(model.kernel),
            "support_vectors": model.support_vectors if given else _numbers(model.support_vectors),
            "imported": plain(model.imported),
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
        return plain(canonical_csr(values))
    return float(values) if np.ndim(values) == 0 else np.asarray(values, np.float64)
