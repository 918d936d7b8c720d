"""Class probabilities for one-vs-one models: a sigmoid for each pair, then pairwise coupling."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from widemargin import _pairs
from widemargin._config import Run
from widemargin._core import REPORT
from widemargin._kernels import row_batches, take_rows
from widemargin._model import KernelModel
from widemargin._platt import FOLDS, NEVER_HELD_OUT, assign_folds, fit_sigmoid
from widemargin._progress import counting_on
from widemargin._report import RawReports
from widemargin._training import Task, Trainer, as_start
from widemargin._types import Data, Floats, Ints, Seed

# Keeps the coupling's equations regular, and every log loss finite.
LEAST_PAIR_PROBABILITY = 1e-7


class Calibration(NamedTuple):
    """P(a pair's first class) = 1 / (1 + exp(slope f + offset)), where f favours that class."""

    slopes: Floats
    offsets: Floats
    present: NDArray[np.bool_]  # by class: whether it had any weight

    def probabilities(self, scores: Floats) -> Floats:
        classes = len(self.present)
        logits = self.slopes * (-scores if classes == 2 else scores) + self.offsets
        first = np.clip(expit(-logits), LEAST_PAIR_PROBABILITY, 1 - LEAST_PAIR_PROBABILITY)
        if classes == 2:
            return np.hstack([first, 1 - first])
        positive, negative = _pairs.sides(classes)
        kept = self.present[positive] & self.present[negative]
        probabilities = np.zeros((len(scores), classes))
        probabilities[:, self.present] = _couple(first[:, kept], int(self.present.sum()))
        return probabilities


def _couple(first: Floats, classes: int) -> Floats:
    """The second method of Wu, Lin and Weng, JMLR 5 (2004), solved directly.

    With r[i, j] the probability of i against j, p minimises the sum of (r[j, i] p[i] - r[i, j]
    p[j])^2 = p'Qp, with sum(p) = 1. So p is proportional to (Q + 11')^-1 1.
    """
    upper, lower = np.triu_indices(classes, 1)
    r = np.zeros((len(first), classes, classes))
    r[:, upper, lower], r[:, lower, upper] = first, 1 - first
    system = 1 - r * r.transpose(0, 2, 1)
    system[:, np.arange(classes), np.arange(classes)] += np.square(r).sum(axis=1)
    p = np.linalg.solve(system, np.ones((len(first), classes, 1)))[:, :, 0]
    p = np.maximum(p, np.finfo(np.float64).eps)
    normalised: Floats = p / p.sum(axis=1, keepdims=True)
    return normalised


def signed_scores(model: KernelModel, X: Data, labels: Ints, run: Run) -> tuple[Floats, Ints]:
    """y f(x) in each pair that a row's class is in, and those pairs."""
    pairs, signs = _pairs.own_pairs(labels, model.classes)
    for rows in row_batches(len(labels), len(model.intercept)):
        signs[rows] *= np.take_along_axis(model.decide(take_rows(X, rows), run), pairs[rows], 1)
    return signs, pairs


def calibrate(
    trainer: Trainer, task: Task, model: KernelModel, random_state: Seed, run: Run
) -> tuple[Calibration, RawReports]:
    """Fit the sigmoids to scores of held-out rows. Also return the folds' reports."""
    labels = np.asarray(task.targets, np.intp)
    folds = assign_folds(labels, task.weights, random_state)
    start = as_start(model, len(labels))
    margins = np.zeros((len(labels), task.classes - 1))
    reports = [np.empty(0, REPORT)]
    for fold in (NEVER_HELD_OUT, *range(FOLDS)):
        rows = np.flatnonzero((folds == fold) & (task.weights > 0))
        if len(rows) == 0:
            continue
        judge = model
        if fold != NEVER_HELD_OUT:
            others = task._replace(weights=np.where(folds == fold, 0, task.weights))
            judge, fold_reports, _ = trainer.train(
                others, counting_on(run, sum(map(len, reports))), start
            )
            reports.append(fold_reports)
        margins[rows] = signed_scores(judge, take_rows(trainer.X, rows), labels[rows], run)[0]
    return _fit_pairs(margins, labels, task), np.concatenate(reports)


def _fit_pairs(margins: Floats, labels: Ints, task: Task) -> Calibration:
    members = [np.flatnonzero((labels == c) & (task.weights > 0)) for c in range(task.classes)]
    sigmoids = []
    for first, second in zip(*np.triu_indices(task.classes, 1), strict=True):
        above, below = members[first], members[second]
        if len(above) == 0 or len(below) == 0:
            sigmoids.append((-1.0, 0.0))
            continue
        scores = np.concatenate([margins[above, second - 1], -margins[below, first]])
        rows = np.concatenate([above, below])
        sigmoids.append(fit_sigmoid(scores, labels[rows] == first, task.weights[rows]))
    slopes, offsets = np.array(sigmoids).T.copy()
    return Calibration(slopes, offsets, np.array([len(rows) > 0 for rows in members]))
