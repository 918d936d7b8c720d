"""``widemargin train``."""

import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, io
from widemargin._cli.data import Rows, about, check_output, kernel_values, read_rows
from widemargin._cli.measures import regression_measures
from widemargin._common.types import Floats, Ints, Matrix

# By the numbers of -s and -t.
MACHINES = (SVC, NuSVC, OneClassSVM, SVR, NuSVR)
KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
# LIBSVM's estimate of a regressor's noise: its folds, and how many deviations make an outlier.
NOISE_FOLDS = 5
OUTLIER_DEVIATIONS = 5


def run(options: Namespace) -> None:
    model = _estimator(options)
    path = options.model_file or f"{Path(options.training_file).name}.model"
    if not options.folds:
        check_output(path, options.training_file)
    rows = read_rows(options.training_file, precomputed=model.kernel == "precomputed")
    X, y, extras = rows.X, rows.y, dict[str, Any]()
    with about(options.training_file):
        if X.nnz == 0:
            raise ValueError("no row has a feature; expected 'label index:value index:value ...'")
        if model.kernel == "precomputed":
            X, extras["row_numbers"] = _gram_matrix(rows)
        if is_classifier(model):
            extras["label_order"] = _label_order(rows)
        if options.weights:
            _set_weights(model, options.weights, y)
        if options.folds:
            _report_folds(model, _held_out_predictions(model, X, y, options.folds), y)
            return
        model.fit(X, y)
        if options.probability and is_regressor(model):
            extras["noise_scale"] = _noise_scale(model, X, y)
    io.save_libsvm(model, path, **extras)
    if not options.quiet:
        print(f"Total nSV = {len(model.support_)}")


def _estimator(options: Namespace) -> Any:
    model = MACHINES[options.svm_type]()
    if options.probability and isinstance(model, OneClassSVM):
        raise ValueError("-b 1 is for classifiers and regressors, not for one class (-s 2)")
    settings = {
        "kernel": KERNELS[options.kernel_type],
        "degree": options.degree,
        "gamma": options.gamma or "auto",
        "coef0": options.coef0,
        "C": options.cost,
        "nu": options.nu,
        "epsilon": options.epsilon,
        "cache_size": options.cache_size,
        "tol": options.tolerance,
        "shrinking": bool(options.shrinking),
        "probability": bool(options.probability),
        "random_state": 0,
        "n_jobs": options.jobs,
        "verbose": sys.stderr.isatty() and not options.quiet,
    }
    return model.set_params(**{key: settings[key] for key in settings.keys() & model.get_params()})


def _gram_matrix(rows: Rows) -> tuple[Floats, Ints]:
    """The kernel among the file's rows, which may be any of the rows that its columns are for."""
    serials, columns = rows.X[:, :1].toarray().ravel(), rows.X.shape[1] - 1
    bad = np.flatnonzero((serials < 1) | (serials > columns) | (serials != np.floor(serials)))
    rows.refuse(bad, f"with -t 4, a row starts with 0:serial_number, from 1 to {columns}")
    numbers = serials.astype(np.int64)
    return kernel_values(rows)[:, numbers - 1], numbers


def _label_order(rows: Rows) -> list[float]:
    """As svm-train has them: as they first appear, but 1 before -1 if there are no others."""
    bad = np.flatnonzero((rows.y != np.floor(rows.y)) | (np.abs(rows.y) >= 2**31))
    rows.refuse(bad, "a class label must be a 32-bit integer; for regression, use -s 3 or -s 4")
    order = list(dict.fromkeys(rows.y.tolist()))
    return [1, -1] if order == [-1, 1] else order


def _set_weights(model: Any, weights: list[list[float]], y: Floats) -> None:
    if not isinstance(model, SVC):
        warnings.warn("-w is for C-SVC (-s 0) alone, and is ignored", stacklevel=1)
        return
    factors = dict.fromkeys(np.unique(y).tolist(), 1.0)
    for label, weight in weights:
        if label in factors:
            factors[label] *= weight
        else:
            warnings.warn(f"-w{label:.17g} is ignored, as no row has that label", stacklevel=1)
    model.set_params(class_weight=factors)


def _held_out_predictions(model: Any, X: Matrix, y: Floats, folds: int) -> Floats:
    """The folds are seeded and stratified, and a class may have fewer rows than there are folds."""
    if folds > len(y):
        warnings.warn(f"there are only {len(y)} rows, so each is a fold", stacklevel=1)
    order = np.random.default_rng(0).permutation(len(y))
    if is_classifier(model):
        order = order[np.argsort(y[order], kind="stable")]
    fold_of = np.argsort(order) % min(folds, len(y))
    predictions: Floats = cross_val_predict(model, X, y, cv=PredefinedSplit(fold_of))
    return predictions


def _report_folds(model: Any, predictions: Floats, y: Floats) -> None:
    if is_regressor(model):
        for name, value in regression_measures(predictions, y).items():
            print(f"Cross Validation {name} = {value:g}")
    else:
        print(f"Cross Validation Accuracy = {100 * np.mean(predictions == y):g}%")


def _noise_scale(model: Any, X: Matrix, y: Floats) -> float:
    """The mean held-out error. A Laplace distribution of scale s has the deviation s sqrt(2)."""
    errors = np.abs(y - _held_out_predictions(model, X, y, NOISE_FOLDS))
    return float(errors[errors <= OUTLIER_DEVIATIONS * np.sqrt(2) * errors.mean()].mean())
