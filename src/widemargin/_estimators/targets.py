"""Checks of y and the weights, which make the tasks of a fit."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from widemargin._common.devices import on_host
from widemargin._common.rows import row_count
from widemargin._common.sparse import dense
from widemargin._common.task import Classes, Task
from widemargin._common.types import Data, Floats, Ints, Labels
from widemargin._core import encode_labels
from widemargin._estimators.plain import plain_labels, plain_numbers


def indicator_tasks(
    class_weight: Any, classes: Labels, labels: Ints, weights: Floats
) -> list[Task]:
    """One for each column of `labels`."""
    if isinstance(class_weight, dict) and not class_weight.keys() <= set(classes.tolist()):
        raise ValueError(
            f"For an indicator matrix, class_weight weighs the values {classes.tolist()} in every "
            f"label, not the labels themselves; but its keys are {list(class_weight)}."
        )
    tasks = [
        Task(weights, column, _factors(class_weight, classes, np.bincount(column, weights, 2)))
        for column in labels.T
    ]
    if constant := [label for label, task in enumerate(tasks) if not task.present().all()]:
        if not all(task.present().any() for task in tasks):
            raise ValueError("class_weight leaves a label of y no row with positive weight.")
        warnings.warn(
            f"Labels {constant} have one value in all the rows, and will always be given it.",
            stacklevel=7,  # the caller of fit
        )
    return tasks


def label_indices(classes: Classes, X: Data, y: Any) -> Ints:
    """The places of y's labels among those of a fit."""
    X, y = on_host(X), on_host(y)
    values = np.asarray(dense(y)) if classes.indicators else column_or_1d(y, warn=True)
    if classes.indicators and values.shape[1:] != (classes.indicators,):
        raise ValueError(f"y has shape {values.shape}, but fit saw {classes.indicators} labels.")
    check_consistent_length(X, values)
    index_of = {label: index for index, label in enumerate(classes.labels.tolist())}
    try:
        indices = [index_of[label] for label in values.ravel().tolist()]
    except KeyError as error:
        raise ValueError(f"y holds the label {error}, which fit did not see.") from None
    return np.array(indices, np.intp).reshape(values.shape)


def has_several_columns(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, object).shape
    return len(shape) == 2 and bool(shape[1] > 1)


def check_indicators(y: Any) -> tuple[Labels, Ints]:
    """The two values of an indicator matrix, in its type, and each entry's index among them."""
    y = check_array(dense(y), input_name="y")
    values = np.unique(y)
    if np.isin(values, (0, 1)).all():
        values = np.array([0, 1], y.dtype)
    if len(values) != 2 or (values % 1).any():
        raise ValueError(
            f"y has {y.shape[1]} columns, so it must be an indicator matrix of 0 and 1. For "
            "several outputs with more classes, use MultiOutputClassifier."
        )
    return values, np.asfortranarray(y == values[1], np.intp)


def check_labels(estimator: Any, y: Any) -> tuple[Labels, Ints]:
    """The sorted classes, and each row's index among them. Call it before the check of X."""
    if encoded := plain_labels(y):
        return encoded
    y = validate_data(estimator, y=y)
    try:
        check_classification_targets(y)
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels of mixed types: {error}") from None
    return encode_labels(y)


def check_targets(estimator: Any, y: ArrayLike | None) -> Floats:
    """Regression targets. Call it before the check of X."""
    if (plain := plain_numbers(y)) is not None:
        return plain
    y = validate_data(estimator, y=y, y_numeric=True)
    targets: Floats = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    return targets


def check_weights(sample_weight: ArrayLike | None, X: Data, y: Any = None) -> Floats:
    """One finite, non-negative weight a row. Also checks that `y` has one value a row."""
    rows = row_count(X)
    if y is not None and len(y) != rows:
        check_consistent_length(X, y)
    if sample_weight is None:
        return np.ones(rows)
    given = np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights: Floats | None = plain_numbers(given)
    if weights is None:
        weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows} rows.")
    if (weights < 0).any():
        raise ValueError(f"sample_weight must not be negative, but it holds {weights.min():g}.")
    if not weights.any():
        raise ValueError("All sample weights are zero; at least one must be positive.")
    with np.errstate(over="ignore"):
        if not np.isfinite(weights.sum()):
            raise ValueError("sample_weight is too large: its sum overflows float64.")
    return weights


def class_weights(class_weight: Any, classes: Labels, totals: Any) -> Floats:
    """The factor for each class, given its total weight. At least two must be left with some."""
    factors = _factors(class_weight, classes, totals)
    if np.count_nonzero(totals * factors) < 2:
        weighted = classes[totals * factors > 0]
        found = f"only one class, {weighted[0]}," if len(weighted) else "no class"
        raise ValueError(f"y has {found} with positive weight; a classifier needs at least two.")
    return factors


def _factors(class_weight: Any, classes: Labels, totals: Any) -> Floats:
    factors = np.ones(len(classes))
    if class_weight == "balanced":
        np.divide(totals.sum() / np.count_nonzero(totals), totals, out=factors, where=totals > 0)
    elif class_weight is not None:
        factors = _listed_weights(class_weight, classes)
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError(f"class_weight must be finite and not negative: got {class_weight}.")
    return factors


def _listed_weights(class_weight: dict[Any, float], classes: Labels) -> Floats:
    """A fold may lack a listed class. But if a class is unlisted too, a key is likely mistyped."""
    unlisted = [label for label in classes if label not in class_weight]
    if unlisted and len(classes) - len(unlisted) < len(class_weight):
        raise ValueError(
            f"The classes, {np.array(unlisted).tolist()}, are not in class_weight, whose keys "
            f"{list(class_weight)} include one that is no class of y."
        )
    return np.array([class_weight.get(label, 1.0) for label in classes], np.float64)
