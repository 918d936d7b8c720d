"""scikit-learn's fitted SVMs, as ours."""

import warnings
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from widemargin._common import pairs
from widemargin._common.calibration import Calibration
from widemargin._common.fields import naming_source, require
from widemargin._common.report import blank_reports
from widemargin._common.rows import take_rows
from widemargin._common.sparse import canonical_csr, dense, is_sparse
from widemargin._common.task import Classes
from widemargin._core import Status
from widemargin._estimators import base
from widemargin._estimators.machines import MACHINES
from widemargin._estimators.sklearn_compat import private, sklearn_machine
from widemargin._kernel.imported import Imported
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.model import KernelFit, KernelModel
from widemargin._linear.model import LinearFit


def from_sklearn(fitted: Any) -> Any:
    """Convert a fitted scikit-learn SVM, for fast prediction without training again.

    The result predicts as the original did. Probabilities that cannot be carried over are left out,
    with a warning.

    Parameters
    ----------
    fitted : estimator
        A fitted ``SVC``, ``NuSVC``, ``SVR``, ``NuSVR``, ``OneClassSVM``, ``LinearSVC`` or
        ``LinearSVR`` of ``sklearn.svm``. It is not changed, and shares no array with the result.

    Returns
    -------
    estimator
        widemargin's machine of the same name, with the same parameters.
    """
    if isinstance(fitted, base.BaseMachine):  # under patch_sklearn, sklearn.svm gives these
        check_is_fitted(fitted)
        return deepcopy(fitted)
    name = next((name for name in MACHINES if isinstance(fitted, sklearn_machine(name))), None)
    if name is None:
        raise TypeError(
            f"Expected one of sklearn.svm's {', '.join(MACHINES)}, but got "
            f"{type(fitted).__module__}.{type(fitted).__qualname__}. Of a pipeline or a search, "
            "convert the SVM inside."
        )
    check_is_fitted(fitted)
    model = MACHINES[name]()
    shared = model.get_params().keys() & vars(fitted).keys()
    parameters = {key: getattr(fitted, key) for key in shared}
    model.set_params(**{k: v if callable(v) else deepcopy(v) for k, v in parameters.items()})
    for key in "n_features_in_", "feature_names_in_":
        if hasattr(fitted, key):
            setattr(model, key, deepcopy(getattr(fitted, key)))
    with naming_source(f"scikit-learn's {name}"):
        record = _linear_record(fitted) if name.startswith("Linear") else _kernel_record(fitted)
        base.adopt_state(model, base.state_of(base.adopt(model, record)))  # checks the record
    if "probability" in shared:
        model.set_params(probability=record.calibration is not None)
    return model


def _floats(values: Any) -> Any:
    return np.array(dense(values), np.float64)


def _matrix(values: Any) -> Any:
    return canonical_csr(values.copy()) if is_sparse(values) else _floats(values)


def _linear_record(fitted: Any) -> LinearFit:
    coef, intercept = _matrix(fitted.coef_), _floats(fitted.intercept_)
    joint = getattr(fitted, "multi_class", None) == "crammer_singer"
    functions = coef.shape[0] if coef.ndim == 2 else 1
    return LinearFit(
        coef,
        intercept.ravel() if intercept.ndim else float(intercept),
        # scikit-learn does not keep the class weights.
        Classes(np.array(fitted.classes_), None) if hasattr(fitted, "classes_") else None,
        blank_reports(1 if joint else functions, int(getattr(fitted, "n_iter_", 0))),
        by_pairs=joint and functions > 2,
    )


def _kernel_record(fitted: Any) -> KernelFit:
    kernel = Kernel.of(fitted.kernel, 0.0, fitted.coef0, fitted.degree)
    if kernel.spec.parameters:
        kernel = kernel._replace(gamma=float(private(fitted, "gamma")))
    classes, count = len(getattr(fitted, "classes_", ())), len(fitted.support_)
    n_support = np.array(fitted.n_support_ if classes else [count], np.int32)
    require(
        len(n_support) == max(classes, 1),
        "it lost a class that had no weight, so its own predictions are mislabelled. Fit again",
    )
    problems = len(fitted.intercept_)
    reports = blank_reports(problems, getattr(fitted, "n_iter_", 0))
    if fitted.fit_status_ != 0:
        reports["status"][reports["steps"] >= fitted.max_iter] = Status.max_iter
    dual_coef = _floats(fitted.dual_coef_) if count else np.empty((max(classes - 1, 1), 0))
    model = KernelModel(
        kernel,
        pairs.one_vs_one(classes),
        np.array(fitted.support_),
        _support_vectors(fitted, kernel.name),
        n_support,
        pairs.from_dual_coef(dual_coef, n_support),
        _floats(fitted.intercept_),
        np.full(problems, np.nan) if kernel.name == "precomputed" else None,
        Imported(np.arange(classes) if classes else None),
    )
    record = KernelFit(model, reports, fitted.shape_fit_, float(getattr(fitted, "C", 0) or 1))
    if not classes:
        return record
    labels = Classes(np.array(fitted.classes_), _floats(fitted.class_weight_))
    return record._replace(classes=labels, calibration=_calibration(fitted, classes))


def _support_vectors(fitted: Any, kernel: str) -> Any:
    if kernel == "precomputed":
        return np.empty((0, 0))
    if kernel == "callable":
        return take_rows(private(fitted, "training rows"), fitted.support_)
    if len(fitted.support_) == 0:
        return np.empty((0, fitted.n_features_in_))
    return _matrix(fitted.support_vectors_)


def _calibration(fitted: Any, classes: int) -> Calibration | None:
    try:
        slopes, offsets = (_floats(private(fitted, part)) for part in ("slopes", "offsets"))
    except AttributeError:
        slopes = offsets = np.empty(0)
    # scikit-learn-intelex calibrates in another way, and leaves zeros here.
    if slopes.any() or offsets.any():
        return Calibration(slopes, -offsets if classes == 2 else offsets, np.ones(classes, bool))
    if base.wants_probabilities(fitted):
        warnings.warn(
            f"This {type(fitted).__name__} does not keep sigmoids for its probabilities, so the "
            "result has none. Fit widemargin's with probability=True to get them.",
            stacklevel=4,  # the caller of from_sklearn
        )
    return None
