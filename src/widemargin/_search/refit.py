"""The fit of the chosen candidate, within the search's time."""

import math
import time
import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from widemargin._common.context import limited
from widemargin._estimators.base import collecting_shortfalls
from widemargin._search.evaluation import Evaluation
from widemargin._search.folds import Fold, Rows

# The part of max_time that is kept for the refit. It takes about as long as one and a half of the
# five or more fits that a finished candidate has had.
REFIT_FRACTION = 0.25


def refit(evaluation: Evaluation, best: int, deadline: float) -> Any:
    """On all the rows. But a finished fit to the search's sample beats one that is cut short."""
    inputs, chosen = evaluation.inputs, evaluation.candidates[best]

    def fit(rows: Rows) -> tuple[Any, list[str]]:
        model, seconds = clone(chosen.estimator), max(deadline - time.time(), 0)
        with limited(inputs.n_jobs, seconds), collecting_shortfalls() as shortfalls:
            model.fit(rows.X, rows.y, **rows.params)
        return model, shortfalls

    reserve = None
    if evaluation.sampled and deadline < math.inf:
        sample = np.unique(np.concatenate([train for train, _ in evaluation.splits]))
        reserve = fit(Fold(0, sample, sample, chosen.estimator, chosen.pairwise).training(inputs))
    model, messages = fit(inputs.rows)
    if reserve is not None and any("reached max_time" in message for message in messages):
        model, messages = reserve
        messages.append(
            f"max_time is too short for a fit to all the rows, so best_estimator_ is fitted to "
            f"{len(sample):,} of them. Raise max_time, or fit best_estimator_ again."
        )
    for message in dict.fromkeys(messages):
        warnings.warn(message, ConvergenceWarning, stacklevel=4)  # the caller of the search
    return model
