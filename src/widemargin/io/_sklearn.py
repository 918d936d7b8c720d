"""scikit-learn's fitted SVMs, as ours."""

from copy import deepcopy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from widemargin import _linear_machine
from widemargin._kernels import WITHOUT_GAMMA, Kernel, kernel_name, take_rows
from widemargin._model import Imported
from widemargin._report import REPORT
from widemargin._sparse import canonical_csr
from widemargin.io import _state
from widemargin.io._faults import blaming, require
from widemargin.io._fields import State, imported_report, matrix_state
from widemargin.io._kernel_state import kernel_state
from widemargin.io._linear_state import numbers_state


def from_sklearn(fitted: Any) -> Any:
    """Convert a fitted scikit-learn SVM, for fast prediction without training again.

    The result predicts as the original did: by vote, even if it carries probabilities.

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
    from sklearn import svm  # most programs never need it

    name = next((name for name in _state.MACHINES if isinstance(fitted, getattr(svm, name))), None)
    if name is None:
        raise TypeError(
            f"Expected one of sklearn.svm's {', '.join(_state.MACHINES)}, but got "
            f"{type(fitted).__module__}.{type(fitted).__qualname__}. Of a pipeline or a search, "
            "convert the SVM inside."
        )
    check_is_fitted(fitted)
    model = _state.MACHINES[name]()
    shared = model.get_params().keys() & vars(fitted).keys()
    model.set_params(**{key: _copy(getattr(fitted, key)) for key in shared})
    with blaming(f"scikit-learn's {name}"):
        linear = isinstance(model, _linear_machine.LinearMachine)
        state = _linear_state(fitted) if linear else _kernel_state(fitted)
        _state.restore_fitted(model, deepcopy(_state.feature_state(fitted)) | state)
    if "probability" in shared:
        model.set_params(probability=state["calibration"] is not None)
    return model


def _copy(parameter: Any) -> Any:
    return parameter if callable(parameter) else deepcopy(parameter)


def _floats(values: Any) -> Any:
    return np.array(values.toarray() if sp.issparse(values) else values, np.float64)


def _linear_state(fitted: Any) -> State:
    coef, classes = fitted.coef_, getattr(fitted, "classes_", None)
    joint = getattr(fitted, "multi_class", None) == "crammer_singer"
    outputs, steps = coef.shape[0] if coef.ndim == 2 else 1, int(getattr(fitted, "n_iter_", 0))
    return {
        "coef": numbers_state(coef.copy()),
        "intercept": numbers_state(deepcopy(fitted.intercept_)),
        "report": imported_report(_linear_machine.REPORT, 1 if joint else outputs, steps),
        "n_iter": steps,
        "dual": None,
        "classes": None if classes is None else np.array(classes),
        "class_weight": None,  # scikit-learn does not keep the factors
        "calibration": None,
        "by_pairs": joint and outputs > 2,
        "absent": np.empty(0, np.intp),
    }


def _kernel_state(fitted: Any) -> State:
    name = kernel_name(fitted.kernel)
    kernel = Kernel(name, function=fitted.kernel if name == "callable" else None)
    if name not in WITHOUT_GAMMA:
        kernel = Kernel(name, fitted._gamma, fitted.coef0, fitted.degree)
    classes, count = len(getattr(fitted, "classes_", ())), len(fitted.support_)
    problems = len(fitted.intercept_)
    report = imported_report(REPORT, problems, getattr(fitted, "n_iter_", 0))
    if fitted.fit_status_ != 0:
        report["status"][report["steps"] >= fitted.max_iter] = "max_iter"
    state = {
        "kernel": kernel_state(kernel),
        "support": np.array(fitted.support_),
        "support_vectors": _support_vectors(fitted, name),
        "n_support": np.array(fitted.n_support_ if classes else [count], np.int32),
        "dual_coef": _floats(fitted.dual_coef_) if count else np.empty((max(classes - 1, 1), 0)),
        "intercept": _floats(fitted.intercept_),
        "squared_norms": np.full(problems, np.nan) if name == "precomputed" else None,
        "training_shape": [int(length) for length in fitted.shape_fit_],
        "C": float(getattr(fitted, "C", 0) or 1),
        "report": report,
        "imported": Imported(np.arange(classes) if classes else None)._asdict(),
    }
    return state | _classes(fitted) if classes else state


def _support_vectors(fitted: Any, kernel: str) -> Any:
    if kernel == "precomputed":
        return np.empty((0, 0))
    if kernel == "callable":
        return take_rows(fitted._BaseLibSVM__Xfit, fitted.support_)
    if len(fitted.support_) == 0:
        return np.empty((0, fitted.n_features_in_))
    vectors = fitted.support_vectors_
    return matrix_state(canonical_csr(vectors.copy())) if sp.issparse(vectors) else _floats(vectors)


def _classes(fitted: Any) -> State:
    classes = len(fitted.classes_)
    require(
        len(fitted.n_support_) == classes,
        "it lost a class that had no weight, so its own predictions are mislabelled. Fit again",
    )
    calibration = None
    if len(getattr(fitted, "_probA", ())) > 0:  # scikit-learn has deprecated them
        calibration = {
            "slopes": _floats(fitted._probA),
            "offsets": _floats(fitted._probB),
            "present": np.ones(classes, bool),
        }
    return {
        "classes": np.array(fitted.classes_),
        "class_weight": _floats(fitted.class_weight_),
        "calibration": calibration,
    }
