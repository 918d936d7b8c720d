"""Scores many folds from their decision values, without paying for a scorer's checks on each."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import sklearn.metrics
from scipy.stats import rankdata
from sklearn.base import is_classifier

from widemargin._common.types import Bools, Floats, Ints
from widemargin._search.candidates import grouped
from widemargin._search.folds import SearchInputs
from widemargin._search.sklearn_compat import by_name, parts_of, take


class Metric(NamedTuple):
    """A scorer that is sign * function(y, response, **options)."""

    function: Callable[..., Any]
    sign: int
    options: dict[str, Any]
    positive: Any  # the label that it takes for the positive one, if any
    method: str  # the estimator's, which gives the response


Metrics: TypeAlias = dict[str | None, Metric]  # by name, or under None if there is one


def metrics_of(inputs: SearchInputs, machine: Any) -> Metrics | None:
    """None if any needs more than decision values."""
    scorers = named if isinstance(named := by_name(inputs.scorer), dict) else {None: named}
    metrics = {}
    for name, scorer in scorers.items():
        if (parts := parts_of(scorer, is_classifier(machine))) is None:
            return None
        function, sign, options, positive, methods = parts
        method = next((each for each in methods if hasattr(machine, each)), None)
        if method not in ("predict", "decision_function"):
            return None
        metrics[name] = Metric(function, sign, options, positive, method)
    return metrics


def score_all(
    metrics: Metrics, inputs: SearchInputs, tests: list[Ints], respond: Callable[[Metric], Any]
) -> list[Any]:
    """For each fold, a score or a dict of them."""
    scores = [_score_each(each, inputs, tests, respond(each)).tolist() for each in metrics.values()]
    if None in metrics:
        return list(scores[0])
    return [dict(zip(metrics, own, strict=True)) for own in zip(*scores, strict=True)]


def _score_each(metric: Metric, inputs: SearchInputs, tests: list[Ints], response: Any) -> Floats:
    """`response` holds the folds' test rows end to end."""
    function, sign, options = metric[:3]
    parameters, sizes = signature(function).parameters, np.array([len(test) for test in tests])
    starts, rows = sizes.cumsum() - sizes, np.concatenate(tests)
    weights = inputs.score_params.get("sample_weight") if "sample_weight" in parameters else None
    # scikit-learn's own functions are known to depend on nothing but the values they are given.
    known = getattr(sklearn.metrics, getattr(function, "__name__", ""), None) is function
    y = np.asarray(take(inputs.y, rows)) if known and weights is None else None
    plain = y is not None and y.shape == response.shape and not options
    scores = np.empty(len(tests))

    by_columns = _by_columns(function, y, starts) if plain else None
    if plain and function is sklearn.metrics.accuracy_score:
        right = (y == response).reshape(len(rows), -1).all(axis=1)
        scores[:] = np.add.reduceat(right, starts, dtype=float) / sizes
    elif by_columns is not None and y is not None:
        for size, alike in grouped(range(len(tests)), lambda fold: sizes[fold]).items():
            places = starts[alike] + np.arange(size)[:, None]
            scores[alike] = by_columns(y[places], response[places])
    else:
        seen: dict[Any, float] = {}  # small folds have few distinct sets of labels and predictions
        for fold, test in enumerate(tests):
            part = slice(starts[fold], starts[fold] + len(test))
            key = fold if y is None else _unordered(y[part], response[part])
            if key not in seen:
                more = {} if weights is None else {"sample_weight": take(weights, test)}
                seen[key] = function(take(inputs.y, test), response[part], **options | more)
            scores[fold] = seen[key]
    return sign * scores


def _by_columns(function: Any, y: Any, starts: Ints) -> Callable[[Any, Any], Any] | None:
    """The metric for folds of one size that stand side by side, as if they were so many targets."""
    if y.ndim == 1 and "multioutput" in signature(function).parameters:
        return partial(function, multioutput="raw_values")
    if y.ndim == 1 and function is sklearn.metrics.roc_auc_score:
        classes, labels = np.unique(y, return_inverse=True)
        mixed = np.maximum.reduceat(labels, starts) > np.minimum.reduceat(labels, starts)
        if len(classes) == 2 and mixed.all():
            return lambda columns, values: _areas_under_roc(columns == classes[1], values)
    return None


def _areas_under_roc(positive: Bools, values: Floats) -> Floats:
    """The fraction of pairs of a positive and a negative row that are in order; a tie is half."""
    count = positive.sum(axis=0)
    in_order = (rankdata(values, axis=0) * positive).sum(axis=0) - count * (count + 1) / 2
    areas: Floats = in_order / (count * (len(positive) - count))
    return areas


def _unordered(y: Any, response: Any) -> str:
    return repr(sorted(zip(y.tolist(), response.tolist(), strict=True)))
