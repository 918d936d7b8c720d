"""A fitted linear machine, as records of arrays, and its decision values."""

from typing import Any, NamedTuple

import numpy as np

from widemargin import _core
from widemargin._common import pairs
from widemargin._common.calibration import Calibration
from widemargin._common.context import Context
from widemargin._common.report import SCORES_OVERFLOW, Reports
from widemargin._common.sparse import canonical_csr, dense, is_sparse
from widemargin._common.task import Classes
from widemargin._common.types import Bools, Floats, Ints, Matrix


class LinearModel(NamedTuple):
    """One row for each function. Under the L2 penalty, the optimal `coef` is `multipliers @ X`."""

    coef: Floats
    intercept: Floats
    multipliers: Matrix | None = None  # CSR, functions by training rows

    def take(self, functions: Bools) -> "LinearModel":
        multipliers = None if self.multipliers is None else self.multipliers[functions.nonzero()[0]]
        return LinearModel(self.coef[functions], self.intercept[functions], multipliers)


class LinearFit(NamedTuple):
    """All that a fit leaves behind. An estimator's attributes derive from it.

    Programs also put a model together by hand, so any field may be missing. They edit `coef` in
    place, so nothing is cached.
    """

    coef: Matrix | None = None  # a vector for one regression
    intercept: Any = None  # an array, or one number for all the functions
    classes: Classes | None = None
    reports: Reports | None = None
    calibration: Calibration | None = None
    by_pairs: bool = False  # Crammer and Singer's boundaries lie between pairs of classes
    absent: Ints = np.empty(0, np.intp)  # the functions whose class had no weight
    # Kept for a warm start alone: the dual multipliers, and their C.
    dual: tuple[Matrix, float] | None = None

    def squared_norms(self) -> Floats:
        """|w|^2 of each boundary."""
        coef = np.atleast_2d(dense(self.coef))
        if not self.by_pairs:
            return np.asarray(np.square(coef).sum(axis=1))
        sides = zip(*pairs.sides(len(coef)), strict=True)
        return np.array([np.square(coef[first] - coef[second]).sum() for first, second in sides])

    def signed_scores(self, scores: Floats, labels: Ints) -> tuple[Floats, Ints]:
        """y f(x) at each boundary that a row's class has, and which boundaries those are."""
        functions = np.arange(scores.shape[1])
        own = (
            labels > 0 if labels.ndim == 2 else labels[:, None] == functions + (len(functions) == 1)
        )
        unbounded = np.isin(functions, self.absent) & ~own  # no boundary faces an absent class
        if self.by_pairs:
            leads = np.where(unbounded, np.inf, scores[own][:, None] - scores)
            return leads[~own].reshape(len(labels), -1), pairs.own_pairs(labels, len(functions))[0]
        signed = np.where(unbounded, np.inf, np.where(own, scores, -scores))
        return signed, np.broadcast_to(functions, scores.shape)


def decide(X: Matrix, coef: Matrix, intercept: Floats | float, context: Context) -> Floats:
    """Decision values, rows by functions. It is quickest if `coef` is in Fortran order."""
    weights = canonical_csr(coef.reshape(-1, coef.shape[-1])) if is_sparse(coef) else coef
    scores = _core.linear_scores(X, weights, intercept, context)
    if scores is None:
        raise ValueError(SCORES_OVERFLOW)
    return scores
