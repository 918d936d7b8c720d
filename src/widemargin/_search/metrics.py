"""Scores many folds from their decision values, without paying for a scorer's checks on each."""

from collections.abc import Callable
from inspect import signature
from typing import Any, TypeAlias

import numpy as np
import sklearn.metrics
from scipy.stats import rankdata

from widemargin._common.context import Context
from widemargin._common.task import Classes
from widemargin._common.types import Floats, Ints
from widemargin._core import Readout, ReadoutKind
from widemargin._estimators.kernel_base import KernelMachine
from widemargin._search.candidates import grouped
from widemargin._search.folds import SearchInputs
from widemargin._search.sklearn_compat import Metric, take

Metrics: TypeAlias = dict[str | None, Metric]  # by name, or under None if there is one


def responses(machine: Any, classes: Classes | None, values: Any, metric: Metric) -> Any:
    """What the machine's ``predict`` or ``decision_function`` would give that metric."""
    labels = classes.labels.tolist() if classes else []
    count, chooses = len(labels), metric.method == "predict"
    by_pairs = count > 2 and isinstance(machine, KernelMachine)
    if by_pairs and (chooses or machine.decision_function_shape == "ovr"):
        kind = ReadoutKind.winner if chooses else ReadoutKind.one_vs_rest
        readout = Readout(kind, values.shape[1], count, np.arange(count))
        values = readout.apply(values, Context.start(machine.n_jobs))
    elif classes and chooses:
        values = values.argmax(axis=1, keepdims=True) if count > 2 else values > 0
    elif classes and values.shape[1] == 1 and metric.positive is not None:
        values = values * (-1, 1)[labels.index(metric.positive)]
    values = values[:, 0] if values.shape[1] == 1 else values
    return classes.labels.take(values.astype(np.intp)) if classes and chooses else values


def score_all(
    metrics: Metrics, inputs: SearchInputs, tests: list[Ints], respond: Callable[[Metric], Any]
) -> list[Any]:
    """For each fold, a score or a dict of them."""
    scores = [_score_each(each, inputs, tests, respond(each)).tolist() for each in metrics.values()]
    by_fold = zip(*scores, strict=True)
    return [own[0] if None in metrics else dict(zip(metrics, own, strict=True)) for own in by_fold]


def _score_each(metric: Metric, inputs: SearchInputs, tests: list[Ints], response: Any) -> Floats:
    """`response` holds the folds' test rows end to end."""
    function, sign, options = metric[:3]
    weights = inputs.score_params.get("sample_weight")
    weighs = weights is not None and "sample_weight" in signature(function).parameters
    # scikit-learn's own functions are known to depend on nothing but the values they are given.
    known = getattr(sklearn.metrics, getattr(function, "__name__", ""), None) is function
    y = np.asarray(take(inputs.rows.y, np.concatenate(tests))) if known and not weighs else None
    seen: dict[Any, float] = {}  # small folds have few distinct sets of labels and predictions

    def score(fold: int, places: Ints) -> float:
        key = fold if y is None else _unordered(y[places], response[places])
        if key not in seen:
            more = {"sample_weight": take(weights, tests[fold])} if weighs else {}
            truth = take(inputs.rows.y, tests[fold])
            seen[key] = function(truth, response[places], **options | more)
        return seen[key]

    scores, starts = np.empty(len(tests)), np.cumsum([0, *map(len, tests)])
    for size, alike in grouped(range(len(tests)), lambda fold: len(tests[fold])).items():
        places, found = starts[alike] + np.arange(size)[:, None], None
        if y is not None and y.shape == response.shape and not options:
            found = _by_columns(function, y[places], response[places])
        scores[alike] = list(map(score, alike, places.T)) if found is None else found
    return sign * scores


def _by_columns(function: Any, y: Any, response: Any) -> Any:
    """The metric for folds that stand side by side like so many targets; None if it cannot."""
    if function is sklearn.metrics.accuracy_score:
        function(np.concatenate(y), np.concatenate(response))  # for its checks of the types
        return np.atleast_3d(y == response).all(axis=2).mean(axis=0)
    if y.ndim == 2 and "multioutput" in signature(function).parameters:
        return function(y, response, multioutput="raw_values")
    if y.ndim == 2 and function is sklearn.metrics.roc_auc_score and len(both := np.unique(y)) == 2:
        function(y.ravel(), response.ravel())
        # The fraction of pairs of a positive and a negative row that are in order; a tie is half.
        count = (positive := y == both[1]).sum(axis=0)
        in_order = (rankdata(response, axis=0) * positive).sum(axis=0) - count * (count + 1) / 2
        return in_order / pairs if (pairs := count * (len(y) - count)).all() else None
    return None


def _unordered(y: Any, response: Any) -> str:
    return repr(sorted(zip(y.tolist(), response.tolist(), strict=True)))
