"""Our fitted machines, as scikit-learn's."""

from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin._common.sparse import is_sparse
from widemargin._estimators.base import BaseMachine, machine_name, record_of, wants_probabilities
from widemargin._estimators.probabilities import predicts_most_probable
from widemargin._estimators.sklearn_compat import set_private, sklearn_machine
from widemargin._estimators.validation import public_csr
from widemargin._interop.pipelines import decision_values, output_count, refuse_own_outputs
from widemargin._kernel.model import KernelFit

# The result is tried on this many support vectors, and must agree to this share of the values'
# size. That is far above ordinary rounding, and far below what changes a prediction.
TRIED_ROWS, AGREEMENT = 32, 1e-6


def to_sklearn(model: BaseMachine) -> Any:
    """Convert a fitted machine to scikit-learn's class of the same name, with the same outputs.

    Parameters
    ----------
    model : estimator
        A fitted machine. It is not changed, and shares no array with the result.

    Returns
    -------
    estimator
        A fitted estimator of ``sklearn.svm``, whose pickle opens without widemargin.

    Raises
    ------
    ValueError
        Naming what scikit-learn cannot hold, such as the laplacian, chi2 or a callable kernel,
        several outputs, or the probabilities of a ``LinearSVC``.
    """
    name, fitted = machine_name(model), record_of(model)
    refuse_own_outputs(model, "converted")
    theirs = sklearn_machine(name)()
    if (obstacle := _obstacle(model, theirs)) is not None:
        raise ValueError(f"scikit-learn's {name} cannot hold {obstacle}.")
    parameters = model.get_params(deep=False)
    # Left at their defaults: scikit-learn has no "auto", and warns of any value of probability.
    if isinstance(parameters.get("cache_size"), str):
        del parameters["cache_size"]
    if not wants_probabilities(model):
        parameters.pop("probability", None)
    shared = parameters.keys() & theirs.get_params().keys()
    theirs.set_params(**{key: deepcopy(parameters[key]) for key in shared})
    _copy(model, theirs, "n_features_in_", "feature_names_in_", "classes_", "intercept_", "n_iter_")
    if isinstance(fitted, KernelFit):
        _fill_kernel_machine(model, theirs, fitted)
        _check_agreement(model, theirs)
    else:
        _copy(model, theirs, "coef_")
    return theirs


def _obstacle(model: Any, theirs: Any) -> str | None:
    fitted, probability = record_of(model), wants_probabilities(model)
    kernel_model = fitted.model if isinstance(fitted, KernelFit) else None
    if output_count(model) > 1:
        return "several outputs"
    if probability and not hasattr(theirs, "probability"):
        return "probabilities. Drop them with set_params(probability=False)"
    if predicts_most_probable(model):
        return "a model that predicts its most probable class. Use set_params(probability=False)"
    if probability and fitted.calibration is not None and not fitted.calibration.present.all():
        return "probabilities with a class that had no weight"
    if kernel_model is None:
        return None
    if kernel_model.kernel.spec.libsvm_name is None:  # scikit-learn has LIBSVM's kernels
        return f"the {kernel_model.kernel.name} kernel"
    if kernel_model.classes > 2 and (np.diff(kernel_model.label_order) < 0).any():
        return "a label_order_ that is not sorted, as it gives a tied vote to the least label"
    return None


def _copy(model: Any, theirs: Any, *names: str) -> None:
    for name in filter(partial(hasattr, model), names):
        vars(theirs)[name] = deepcopy(getattr(model, name))


def _fill_kernel_machine(model: Any, theirs: Any, fitted: KernelFit) -> None:
    ours, kernel = fitted.model.as_expansion(), fitted.model.kernel
    _copy(model, theirs, "class_weight_", "offset_", "shape_fit_", "fit_status_")
    # It predicts by its parameters, which may have been set anew since our fit.
    formula = {key: getattr(kernel, key) for key in kernel.spec.parameters if key != "gamma"}
    theirs.set_params(kernel=kernel.name, **formula)
    theirs.support_ = ours.support.astype(np.int32)
    vectors = ours.support_vectors.astype(np.float64)
    sparse = is_sparse(vectors)
    theirs.support_vectors_ = _narrow_csr(vectors) if sparse else vectors
    theirs.dual_coef_ = _full_csr(ours.dual_coef) if sparse else ours.dual_coef.copy()
    sign = -1.0 if ours.classes == 2 else 1.0  # inside, a positive value favours the first class
    calibrated = wants_probabilities(model)
    parts = {
        "gamma": kernel.gamma,
        "is sparse": sparse,
        "vector counts": np.resize(ours.n_support, max(ours.classes, 2)).astype(np.int32),
        "coefficients": theirs.dual_coef_ * sign,
        "intercepts": theirs.intercept_ * sign,
        "has probabilities": calibrated,
        "slopes": np.array(model.probA_ if calibrated else [], np.float64),
        "offsets": np.array(model.probB_ if calibrated else [], np.float64),
    }
    set_private(theirs, parts)


def _narrow_csr(matrix: Any) -> Any:
    """scikit-learn's compiled code takes 32-bit indices only."""
    matrix = public_csr(matrix)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix


def _full_csr(values: Any) -> Any:
    """With its zeros stored, as scikit-learn reads the data as a dense array."""
    matrix = sp.csr_array(np.ones(values.shape))
    matrix.data = values.flatten()
    return _narrow_csr(matrix)


def _check_agreement(model: Any, theirs: Any) -> None:
    """scikit-learn sums over the vectors as they are, which at raw scales can lose every digit."""
    ours = record_of(model).model
    if ours.support_vectors.shape[0] == 0:
        return
    rows = ours.support_vectors[:: -(-len(ours.support) // TRIED_ROWS)]
    rows = _narrow_csr(rows) if is_sparse(rows) else rows
    values = [decision_values(machine, rows, check_names=False) for machine in (model, theirs)]
    size = np.abs(values[0]).max() + np.abs(ours.intercept).max()
    if not (error := np.abs(values[0] - values[1]).max()) <= AGREEMENT * size:
        raise ValueError(
            f"scikit-learn's {type(theirs).__name__} cannot hold this model: its sums over the "
            f"support vectors are off by {error:.2g}. Scale the features, and fit again."
        )
