"""What ``summary()`` says of the metric."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.multiclass import type_of_target

from widemargin._search.evaluation import Evaluation
from widemargin._search.sklearn_compat import by_name

# A class this many times smaller than the largest can be missed at little cost in accuracy.
RARE = 5


def metric_name(evaluation: Evaluation, scoring: Any) -> str:
    """The name of the one that decides."""
    if isinstance(refit := evaluation.inputs.refit, str) and not isinstance(scoring, str):
        scoring = scoring.get(refit) if isinstance(scoring, dict) else refit
        return scoring if isinstance(scoring, str) else refit
    if scoring is None:
        return "accuracy" if is_classifier(evaluation.estimator) else "r2"
    if isinstance(named := by_name(evaluation.inputs.scorer), dict):
        return str(next(iter(named)))
    return str(getattr(scoring, "__name__", scoring))


def rare_class_remark(y: Any) -> str:
    """For a search by accuracy; empty if no class is rare."""
    if type_of_target(y) not in ("binary", "multiclass"):
        return ""
    labels, counts = np.unique(y, return_counts=True)
    if counts.max() < RARE * counts.min():
        return ""
    return (
        f"Accuracy hides a rare class: {labels[counts.argmin()]} has {counts.min():,} of "
        f"{counts.sum():,} rows, and always answering {labels[counts.argmax()]} scores "
        f"{counts.max() / counts.sum():.4g}. Try scoring='balanced_accuracy', and "
        "class_weight='balanced'."
    )
