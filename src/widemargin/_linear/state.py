"""A linear machine's record to and from a saved state. See docs/file-format.md."""

from typing import Any

import numpy as np

from widemargin._common.fields import Fields, State, plain, report_state, require
from widemargin._common.report import OBJECTIVES
from widemargin._common.sparse import canonical_csr, is_sparse
from widemargin._linear.model import LinearFit

REPORT_COLUMNS = (*OBJECTIVES, "steps")


def capture(fitted: LinearFit) -> State:
    dual, reports = fitted.dual, fitted.reports
    return {
        "coef": _weights_state(fitted.coef),
        "intercept": fitted.intercept,
        "report": None if reports is None else report_state(reports, REPORT_COLUMNS),
        "dual": dual and {"multipliers": _weights_state(dual[0]), "C": float(dual[1])},
        "classes": plain(fitted.classes),
        "calibration": plain(fitted.calibration),
        "by_pairs": fitted.by_pairs,
        "absent": fitted.absent,
    }


def _weights_state(values: Any) -> Any:
    return plain(canonical_csr(values)) if is_sparse(values) else values


def restore(fields: Fields, features: int | None) -> LinearFit:
    flat = getattr(fields.raw("coef"), "ndim", None) == 1
    coef = fields.matrix("coef", (features,) if flat else (None, features))
    coef = coef if is_sparse(coef) else np.asfortranarray(coef)
    require(0 not in coef.shape, "coef is empty")
    functions = 1 if flat else coef.shape[0]
    intercept: Any = None
    if isinstance(fields.raw("intercept"), float):
        intercept = fields.real("intercept")
    elif fields.has("intercept"):
        intercept = fields.floats("intercept", (None,))
        require(len(intercept) in (1, functions), "intercept does not match coef")
    dual = None
    if fields.has("dual"):
        parts = fields.group("dual")
        dual = parts.csr("multipliers", (None, None)).to_scipy(), parts.positive("C")

    classes, count = None, max(functions, 2)
    if fields.has("classes"):
        classes = fields.classes()
        require(classes.matches(functions), "classes does not match coef")
        count = len(classes.labels)
    by_pairs = fields.flag("by_pairs")
    require(count > 2 or not by_pairs, "by_pairs needs more than two classes")
    calibration = fields.calibration(functions, count)
    two_rows = functions == 2 and not (classes and classes.indicators)
    require(not (calibration and two_rows), "the calibration of two classes needs one row of coef")
    reports = fields.reports(REPORT_COLUMNS, None) if fields.has("report") else None
    absent = fields.indices("absent", None, max(functions, 2))
    return LinearFit(coef, intercept, classes, reports, calibration, by_pairs, absent, dual)
