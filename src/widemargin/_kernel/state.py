"""A kernel machine's record to and from a saved state. See docs/file-format.md."""

from typing import Any

import numpy as np

from widemargin._common import pairs
from widemargin._common.fields import Fields, State, plain, report_state, require
from widemargin._common.report import OBJECTIVES
from widemargin._common.rows import row_count
from widemargin._common.sparse import stored_values
from widemargin._common.types import Data
from widemargin._kernel.imported import DENSITY_MARKS, Imported
from widemargin._kernel.kernels import KERNELS, Kernel
from widemargin._kernel.model import KernelFit, KernelModel

REPORT_COLUMNS = ("kkt_violation", *OBJECTIVES, "steps")


def capture(fitted: KernelFit) -> State:
    model, vectors = fitted.model, fitted.model.support_vectors
    return {
        "kernel": plain(model.kernel),
        "support": model.support,
        "support_vectors": vectors if model.kernel.name == "callable" else plain(vectors),
        "training_rows": model.training_rows,
        "n_support": model.n_support,
        "coefficients": plain(model.coefficients),
        "intercept": model.intercept,
        "weights": plain(model.weights),
        "squared_norms": model.given_squared_norms,
        "training_shape": [int(length) for length in fitted.training_shape],
        "C": float(fitted.C),
        "report": report_state(fitted.reports, REPORT_COLUMNS),
        "capped": bool(fitted.reports["capped"].any()),
        "imported": plain(model.imported),
        "classes": plain(fitted.classes),
        "calibration": plain(fitted.calibration),
        "checkpoint": fitted.checkpoint,
    }


def restore(fields: Fields, features: int | None) -> KernelFit:
    classes = fields.classes() if fields.has("classes") else None
    count = len(classes.labels) if classes else 0
    voting = 0 if classes and classes.indicators else count
    outputs = max(classes.indicators if classes else len(fields.floats("intercept", (None,))), 1)
    intercept = fields.floats("intercept", (outputs * pairs.pair_count(count),))
    problems, listed = len(intercept), pairs.one_vs_one(count, outputs)

    kernel = _kernel(fields.group("kernel"))
    imported = _imported(fields.group("imported"), voting) if fields.has("imported") else None
    if imported and imported.any_width:
        require(kernel.spec.libsvm_name, f"LIBSVM has no {kernel.name} kernel")
    else:
        require(features or kernel.name == "callable", "the number of features is missing")

    shape = fields.lengths("training_shape")
    support = fields.indices("support", None, shape[0])
    if kernel.name == "precomputed" and features:
        require(features == shape[0], "a precomputed kernel needs a feature for each training row")
    n_support = fields.counts("n_support", max(voting, 1), len(support))
    coefficients = fields.csr("coefficients", (problems, len(support)))
    if voting > 2:
        own, pair = pairs.vector_classes(n_support)[coefficients.indices], coefficients.rows
        inside = (own == listed.positive[pair]) | (own == listed.negative[pair])
        require(inside.all(), "a pair has a coefficient for a vector of another class")
    vectors = _support_vectors(fields, kernel, len(support), features)
    norms = weights = rows = None
    if fields.has("squared_norms") or kernel.name == "precomputed":
        norms = fields.floats("squared_norms", (problems,), finite=False)
    if fields.has("weights"):
        require(kernel.name == "linear", "only the linear kernel has weights")
        weights = fields.matrix("weights", (problems, vectors.shape[1]))
    if kernel.name == "callable" and fields.has("training_rows"):
        rows = _objects(fields, "training_rows", shape[0])
    reports = fields.reports(REPORT_COLUMNS, problems)
    reports["capped"] = fields.flag("capped")
    parts = support, vectors, n_support, coefficients, intercept, norms, imported, weights, rows
    return KernelFit(
        KernelModel(kernel, listed, *parts),
        reports,
        shape,
        fields.positive("C"),
        classes,
        fields.calibration(problems, count),
        fields.floats("checkpoint", (None,), finite=False) if fields.has("checkpoint") else None,
    )


def _kernel(fields: Fields) -> Kernel:
    name, function = fields.choice("name", KERNELS), fields.raw("function")
    fitting = callable(function) if name == "callable" else function is None
    require(fitting, "a callable kernel needs a function, and no other has one")
    degree = fields.integer("degree", high=2**31 - 1)
    return Kernel(name, fields.real("gamma", 0), fields.real("coef0"), degree, function)


def _imported(fields: Fields, classes: int) -> Imported:
    parts: dict[str, Any] = {name: fields.flag(name) for name in ("any_width", "zero_based")}
    if fields.has("label_order"):
        order = parts["label_order"] = fields.indices("label_order", classes, classes)
        require(len(np.unique(order)) == classes, "label_order repeats a class")
    if fields.has("noise_scale"):
        parts["noise_scale"] = fields.real("noise_scale", 0)
    if fields.has("density_marks"):
        parts["density_marks"] = fields.floats("density_marks", (DENSITY_MARKS,))
    return Imported(**parts)


def _objects(fields: Fields, name: str, count: int) -> Data:
    rows = fields.raw(name)
    sized = getattr(rows, "shape", ()) or isinstance(rows, list | tuple)
    require(sized and row_count(rows) == count, f"{name} has not {count} rows")
    return rows


def _support_vectors(fields: Fields, kernel: Kernel, count: int, features: int | None) -> Data:
    if kernel.name == "precomputed":
        return fields.floats("support_vectors", (0, 0))
    if kernel.name == "callable":
        return _objects(fields, "support_vectors", count)
    vectors = fields.matrix("support_vectors", (count, features))
    require(vectors.shape[1] > 0, "support_vectors has no columns")
    if kernel.name == "chi2":
        least = stored_values(vectors).min(initial=0)
        require(least >= 0, "support_vectors has negative values under the chi2 kernel")
    return vectors
