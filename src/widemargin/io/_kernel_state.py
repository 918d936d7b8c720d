"""The fitted state of a kernel machine, in format 1."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin import _pairs
from widemargin._calibration import Calibration
from widemargin._classifiers import KernelClassifier
from widemargin._kernel_machine import KernelMachine
from widemargin._kernels import KERNELS, Kernel
from widemargin._model import Imported, KernelModel
from widemargin._report import REPORT
from widemargin._types import Data
from widemargin._validation import row_count
from widemargin.io._faults import require
from widemargin.io._fields import Fields, State, matrix_state, report_state

# Those that `restore` sets.
ATTRIBUTES = frozenset(
    {"_model", "_fitted_C", "support_", "support_vectors_", "n_support_", "dual_coef_"}
    | {"intercept_", "gamma_", "shape_fit_", "report_", "fit_status_", "n_iter_"}
)
CLASSIFIER_ATTRIBUTES = frozenset({"classes_", "class_weight_", "_calibration"})
# By their names in LIBSVM's files.
LIBSVM_KERNELS = {
    "linear": "linear",
    "polynomial": "poly",
    "rbf": "rbf",
    "sigmoid": "sigmoid",
    "precomputed": "precomputed",
}
DENSITY_MARKS = 10


def capture(machine: KernelMachine) -> State:
    model, kernel = machine._model, machine._model.kernel
    vectors = model.support_vectors
    state = {
        "kernel": kernel_state(kernel),
        "support": model.support,
        "support_vectors": vectors if kernel.name == "callable" else matrix_state(vectors),
        "n_support": model.n_support,
        "dual_coef": model.dual_coef,
        "intercept": model.intercept,
        "squared_norms": model.given_squared_norms,
        "training_shape": [int(length) for length in machine.shape_fit_],
        "C": float(machine._fitted_C),
        "report": report_state(machine.report_),
        "imported": model.imported._asdict() if model.imported else None,
    }
    if isinstance(machine, KernelClassifier):
        state["classes"] = np.asarray(machine.classes_)
        state["class_weight"] = machine.class_weight_
        state["calibration"] = machine._calibration._asdict() if machine._calibration else None
    return state


def kernel_state(kernel: Kernel) -> State:
    return {
        "name": kernel.name,
        "gamma": float(kernel.gamma),
        "coef0": float(kernel.coef0),
        "degree": int(kernel.degree),
        "function": kernel.function,
    }


def restore(machine: KernelMachine, fields: Fields, features: int | None) -> None:
    classes = _restore_classes(machine, fields) if isinstance(machine, KernelClassifier) else 0
    problems = _pairs.pair_count(classes)
    kernel = _kernel(fields.group("kernel"))
    imported = _imported(fields.group("imported"), classes) if fields.has("imported") else None
    if imported and imported.any_width:
        require(kernel.name in LIBSVM_KERNELS.values(), f"LIBSVM has no {kernel.name} kernel")
    else:
        require(features or kernel.name == "callable", "the number of features is missing")

    shape = fields.lengths("training_shape")
    support = fields.indices("support", None, shape[0])
    if kernel.name == "precomputed" and features:
        require(features == shape[0], "a precomputed kernel needs a feature for each training row")
    count = len(support)
    n_support = fields.indices("n_support", max(classes, 1), count + 1)
    require(n_support.sum() == count, f"n_support does not add up to {count} support vectors")
    norms = None
    if fields.has("squared_norms") or kernel.name == "precomputed":
        norms = fields.floats("squared_norms", (problems,), finite=False)
    model = KernelModel(
        kernel,
        support,
        _support_vectors(fields, kernel, count, features),
        n_support,
        fields.floats("dual_coef", (max(classes - 1, 1), count)),
        fields.floats("intercept", (problems,)),
        norms,
        imported,
    )
    machine._adopt(model, fields.report(REPORT, problems), shape, fields.positive("C"))


def _restore_classes(machine: KernelClassifier, fields: Fields) -> int:
    machine.classes_ = fields.labels("classes")
    classes = len(machine.classes_)
    require(classes >= 2, "a classifier needs at least two classes")
    machine.class_weight_ = fields.floats("class_weight", (classes,))
    machine._calibration = None
    if fields.has("calibration"):
        machine._calibration = Calibration(*fields.calibration(_pairs.pair_count(classes), classes))
    return classes


def _kernel(fields: Fields) -> Kernel:
    name, function = fields.choice("name", KERNELS), fields.raw("function")
    fitting = callable(function) if name == "callable" else function is None
    require(fitting, "a callable kernel needs a function, and no other has one")
    degree = fields.integer("degree", high=2**31 - 1)
    return Kernel(name, fields.real("gamma", 0), fields.real("coef0"), degree, function)


def _imported(fields: Fields, classes: int) -> Imported:
    parts: dict[str, Any] = {"any_width": fields.flag("any_width")}
    if fields.has("label_order"):
        order = parts["label_order"] = fields.indices("label_order", classes, classes)
        require(len(np.unique(order)) == classes, "label_order repeats a class")
    if fields.has("noise_scale"):
        parts["noise_scale"] = fields.real("noise_scale", 0)
    if fields.has("density_marks"):
        parts["density_marks"] = fields.floats("density_marks", (DENSITY_MARKS,))
    return Imported(**parts)


def _support_vectors(fields: Fields, kernel: Kernel, count: int, features: int | None) -> Data:
    if kernel.name == "precomputed":
        return fields.floats("support_vectors", (0, 0))
    if kernel.name == "callable":
        vectors = fields.raw("support_vectors")
        sized = getattr(vectors, "shape", ()) or isinstance(vectors, list | tuple)
        require(sized and row_count(vectors) == count, f"support_vectors has not {count} rows")
        return vectors
    vectors = fields.matrix("support_vectors", (count, features))
    require(vectors.shape[1] > 0, "support_vectors has no columns")
    if kernel.name == "chi2":
        least = (vectors.data if sp.issparse(vectors) else vectors).min(initial=0)
        require(least >= 0, "support_vectors has negative values under the chi2 kernel")
    return vectors
