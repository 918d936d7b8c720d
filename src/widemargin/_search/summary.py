"""What a search tells its caller: the summary, and the warnings."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from widemargin._search.auto_grid import standard_error
from widemargin._search.candidates import Candidate, Params, grouped
from widemargin._search.evaluation import Evaluation
from widemargin._search.folds import SearchInputs
from widemargin._search.scales import Scales
from widemargin._search.sklearn_compat import by_name
from widemargin._search.trial import Outcome

MOST_LISTED = 4  # of one parameter's values
MOST_NAMED = 5  # candidates in one warning
# A class this many times smaller than the largest can be missed at little cost in accuracy.
RARE = 5


def summarise(evaluation: Evaluation, scoring: Any, best: int | None, reason: str) -> str:
    candidates, inputs = evaluation.candidates, evaluation.inputs
    metric = _metric_name(inputs, scoring)
    counts = _count(len(candidates), "candidate"), _count(len(evaluation.splits), "fold")
    lines = [f"Tried {' on '.join(counts)}, scored by {metric}."]
    for family, members in grouped(candidates, _family).items():
        means = [evaluation.scores(candidate.number).mean() for candidate in members]
        top = "no score" if np.isnan(means).all() else f"best score {np.nanmax(means):.4g}"
        ranges = _ranges([candidate.params for candidate in members])
        lines.append(f"  {family}: " + "; ".join([_count(len(members), "candidate"), *ranges, top]))
    lines += _remarks(evaluation.outcomes)
    if best is not None:
        scores = evaluation.scores(best)
        lines.append(
            f"Chosen: {_describe(candidates[best].params)}, with score {scores.mean():.4g} "
            f"+- {standard_error(scores):.2g} (standard error)."
        )
    lines.append(reason)
    if evaluation.sampled:
        lines.append(
            f"Fits on all {inputs.training_rows:,} training rows would take long, so each fold "
            f"used {evaluation.rows:,}."
        )
    lines.append(_rare_class_advice(inputs) if metric == "accuracy" else "")
    lines.append(_scaling_advice(evaluation.scales.get(candidates[best or 0].preprocessing_key)))
    return "\n".join(filter(None, lines))


def _metric_name(inputs: SearchInputs, scoring: Any) -> str:
    """The name of the one that decides."""
    if isinstance(refit := inputs.refit, str) and not isinstance(scoring, str):
        scoring = scoring.get(refit) if isinstance(scoring, dict) else refit
        return scoring if isinstance(scoring, str) else refit
    if scoring is None:
        return "accuracy" if is_classifier(inputs.estimator) else "r2"
    if isinstance(named := by_name(inputs.scorer), dict):
        return str(next(iter(named)))
    return str(getattr(scoring, "__name__", scoring))


def _remarks(rows: list[list[Outcome]]) -> list[str]:
    failed = sum(any(outcome.error for outcome in row) for row in rows)
    short = sum(any(outcome.shortfalls for outcome in row) for row in rows)
    late = sum(any(outcome.unfinished for outcome in row) for row in rows)
    shared = sum(outcome.shared for row in rows for outcome in row)
    remarks = [
        (failed, f"{_count(failed, 'candidate')} failed."),
        (short, f"{_count(short, 'candidate')} stopped short of tol."),
        (late, f"max_time left {_count(late, 'candidate')} unfinished."),
        (shared, f"{_count(shared, 'fit')} used a shared kernel matrix."),
    ]
    return [remark for count, remark in remarks if count]


def _family(candidate: Candidate) -> str:
    kernel = getattr(candidate.machine, "kernel", type(candidate.machine))
    return str(getattr(kernel, "__name__", kernel))


def _ranges(grid: list[Params]) -> list[str]:
    names = dict.fromkeys(name for params in grid for name in params)
    return [
        f"{name} {_range([params[name] for params in grid if name in params])}"
        for name in names
        if name.rpartition("__")[2] != "kernel"
    ]


def _range(values: list[Any]) -> str:
    if all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
        low, high = float(min(values)), float(max(values))
        return f"{low:g}" if low == high else f"{low:g} to {high:g}"
    shown = list(dict.fromkeys(map(str, values)))
    return ", ".join(shown) if len(shown) <= MOST_LISTED else f"{len(shown)} values"


def _rare_class_advice(inputs: SearchInputs) -> str:
    counts = np.bincount(inputs.labels)
    if counts.max() < RARE * counts.min():
        return ""
    rarest, commonest = np.unique(inputs.rows.y)[[counts.argmin(), counts.argmax()]]
    return (
        f"Accuracy hides a rare class: {rarest} has {counts.min():,} of {counts.sum():,} rows, and "
        f"always answering {commonest} scores {counts.max() / counts.sum():.4g}. Try "
        "scoring='balanced_accuracy', and class_weight='balanced'."
    )


def _scaling_advice(scales: Scales | None) -> str:
    if scales is None:
        return "Scaling was not checked, as the machine sees no table of features."
    if not scales.needs_scaling:
        return "The features are on similar scales, and need no further scaling."
    return (
        f"The features need scaling: the widest is {scales.unevenness:,.0f} times as wide as the "
        "narrow ones, which it drowns out. Put StandardScaler or MinMaxScaler (MaxAbsScaler for "
        "sparse data) before the machine in a Pipeline, and search again."
    )


def _describe(params: Params) -> str:
    shown = (f"{k}={v:g}" if isinstance(v, float) else f"{k}={v!r}" for k, v in params.items())
    return ", ".join(shown) or "no change"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def warn_of(evaluation: Evaluation, *, shortfalls: bool) -> None:
    """The fits that failed, were left unfinished or stopped short. Raise if all of them failed."""
    outcomes = [outcome for row in evaluation.outcomes for outcome in row]
    failed = [outcome for outcome in outcomes if outcome.error is not None]
    details = "".join(
        f"\n\nWith {_names(evaluation, alike)}:\n{error}"
        for error, alike in grouped(failed, lambda outcome: outcome.error).items()
    )
    if len(failed) == len(outcomes):
        raise ValueError(f"All the {len(outcomes)} fits failed.{details}")
    if failed:
        message = f"{len(failed)} of {len(outcomes)} fits failed, and are scored "
        warnings.warn(f"{message}{evaluation.inputs.error_score}.{details}", FitFailedWarning, 3)
    if evaluation.inputs.out_of_time():
        done = sum(not any(outcome.unfinished for outcome in row) for row in evaluation.outcomes)
        choice = "among those" if done else "therefore arbitrary"
        message = f"The search reached max_time with {_count(done, 'candidate')} finished."
        advice = f"The choice is {choice}. Raise max_time, or try fewer."
        warnings.warn(f"{message} {advice}", ConvergenceWarning, stacklevel=3)
    for messages, alike in grouped(outcomes, lambda outcome: outcome.shortfalls).items():
        if shortfalls and messages:
            message = f"With {_names(evaluation, alike)}: {' '.join(messages)}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _names(evaluation: Evaluation, outcomes: list[Outcome]) -> str:
    numbers = list(dict.fromkeys(outcome.candidate for outcome in outcomes))
    names = [_describe(evaluation.candidates[number].params) for number in numbers[:MOST_NAMED]]
    rest = len(numbers) - len(names)
    return "; ".join(names) + (f"; and {rest} more" if rest else "")
