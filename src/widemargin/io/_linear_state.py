"""The fitted state of a linear machine, in format 1.

Programs set ``coef_`` and its companions by hand, too, so every other field may be null.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin._linear_calibration import LinearCalibration
from widemargin._linear_classifier import LinearSVC
from widemargin._linear_machine import REPORT, LinearMachine
from widemargin._sparse import canonical_csr, public_csr
from widemargin.io._faults import require
from widemargin.io._fields import Fields, State, matrix_state, report_state

# Those that `restore` sets.
ATTRIBUTES = frozenset({"coef_", "intercept_", "report_", "n_iter_", "_dual"})
CLASSIFIER_ATTRIBUTES = frozenset(
    {"classes_", "class_weight_", "_calibration", "_by_pairs", "_absent"}
)


def capture(machine: LinearMachine) -> State:
    attributes, dual = vars(machine), machine._dual
    state = {
        "coef": numbers_state(machine.coef_),
        "intercept": numbers_state(attributes.get("intercept_")),
        "report": report_state(machine.report_) if "report_" in attributes else None,
        "n_iter": int(machine.n_iter_) if "n_iter_" in attributes else None,
        "dual": dual and {"multipliers": numbers_state(dual[0]), "C": float(dual[1])},
    }
    if isinstance(machine, LinearSVC):
        state["classes"] = np.asarray(machine.classes_) if "classes_" in attributes else None
        state["class_weight"] = numbers_state(attributes.get("class_weight_"))
        state["calibration"] = machine._calibration._asdict() if machine._calibration else None
        state["by_pairs"] = bool(machine._by_pairs)
        state["absent"] = machine._absent
    return state


def numbers_state(values: Any) -> Any:
    if values is None:
        return None
    if sp.issparse(values):
        return matrix_state(canonical_csr(values))
    return float(values) if np.ndim(values) == 0 else np.asarray(values, np.float64)


def restore(machine: LinearMachine, fields: Fields, features: int | None) -> None:
    flat = getattr(fields.raw("coef"), "ndim", None) == 1
    coef = fields.matrix("coef", (features,) if flat else (None, features))
    require(0 not in coef.shape, "coef is empty")
    outputs = 1 if flat else coef.shape[0]
    machine.coef_ = public_csr(coef) if sp.issparse(coef) else coef
    if isinstance(fields.raw("intercept"), float):
        machine.intercept_ = fields.real("intercept")
    elif fields.has("intercept"):
        machine.intercept_ = fields.floats("intercept", (None,))
        require(len(machine.intercept_) in (1, outputs), "intercept does not match coef")
    if fields.has("report"):
        machine.report_ = fields.report(REPORT, None)
    if fields.has("n_iter"):
        machine.n_iter_ = fields.integer("n_iter")
    machine._dual = None
    if fields.has("dual"):
        dual = fields.group("dual")
        require(isinstance(dual.raw("multipliers"), dict), "multipliers is not sparse")
        machine._dual = dual.matrix("multipliers", (None, None)), dual.positive("C")
    if isinstance(machine, LinearSVC):
        _restore_classes(machine, fields, outputs)
    else:
        require(outputs == 1, "a regressor's coef has more than one row")


def _restore_classes(machine: LinearSVC, fields: Fields, outputs: int) -> None:
    classes = max(outputs, 2)
    if fields.has("classes"):
        machine.classes_ = fields.labels("classes")
        require(len(machine.classes_) == classes, "classes does not match coef")
    if fields.has("class_weight"):
        machine.class_weight_ = fields.floats("class_weight", (classes,))
    machine._by_pairs = fields.flag("by_pairs")
    require(classes > 2 or not machine._by_pairs, "by_pairs needs more than two classes")
    machine._absent = fields.indices("absent", None, classes).astype(np.intp, copy=False)
    machine._calibration = None
    if fields.has("calibration"):
        require(outputs != 2, "the calibration of two classes needs one row of coef")
        machine._calibration = LinearCalibration(*fields.calibration(outputs, classes))
