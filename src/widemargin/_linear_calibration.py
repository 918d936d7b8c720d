"""Class probabilities for linear models: a sigmoid for each output, then normalisation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, softmax

from widemargin._config import Run
from widemargin._core import REPORT
from widemargin._linear_training import LinearModel, LinearTrainer, decide, present_classes
from widemargin._platt import FOLDS, assign_folds, fit_sigmoid
from widemargin._progress import counting_on
from widemargin._report import RawReports
from widemargin._task import Task
from widemargin._types import Floats, Seed

# Keeps the logarithm finite for every class that has weight.
LEAST_PROBABILITY = 1e-300


class LinearCalibration(NamedTuple):
    """P(an output's class, against the rest) = 1 / (1 + exp(slope f + offset))."""

    slopes: Floats
    offsets: Floats
    present: NDArray[np.bool_]  # by class: whether it had any weight

    def probabilities(self, scores: Floats) -> Floats:
        logits = -(self.slopes * scores + self.offsets)
        if len(self.present) == 2:
            logits = np.hstack([-logits, logits])
        shares = softmax(np.where(self.present, log_expit(logits), -np.inf), axis=1)
        probabilities: Floats = np.maximum(shares, LEAST_PROBABILITY * self.present)
        return probabilities


def calibrate(
    trainer: LinearTrainer, task: Task, model: LinearModel, random_state: Seed, run: Run
) -> tuple[LinearCalibration, RawReports]:
    """Fit the sigmoids to scores of held-out rows. Also return the folds' reports."""
    factors, labels = trainer.class_factors, np.asarray(task.targets, np.intp)
    assert factors is not None
    weights = task.weights * factors[labels]
    folds = assign_folds(labels, weights, random_state)
    scores = decide(trainer.X, model.coef, model.intercept, run)  # kept for rows never held out
    reports = [np.empty(0, REPORT)]
    for fold in range(FOLDS):
        held_out = folds == fold
        if not held_out.any():
            continue
        others = task._replace(weights=np.where(held_out, 0, task.weights))
        # Not from the full model: a start that is within tol would be kept, with what it has seen.
        judge, fold_reports = trainer.train(others, counting_on(run, sum(map(len, reports))))
        reports.append(fold_reports)
        scores[held_out] = decide(trainer.X[held_out], judge.coef, judge.intercept, run)

    present, rows = present_classes(task, factors), weights > 0
    sigmoids = [
        fit_sigmoid(column[rows], labels[rows] == own, weights[rows]) if present[own] else (-1, 0)
        for own, column in enumerate(scores.T, start=task.classes - scores.shape[1])
    ]
    slopes, offsets = np.array(sigmoids, np.float64).T.copy()
    return LinearCalibration(slopes, offsets, present), np.concatenate(reports)
