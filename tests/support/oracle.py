"""Judges a fitted kernel machine against the reference, from its public attributes alone."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy.sparse as sp

from tests.support import reference


def dense(values):
    return values.toarray() if sp.issparse(values) else np.asarray(values)


def gram(model, A, B):
    if model.kernel == "precomputed":
        return np.asarray(A, np.float64)
    if callable(model.kernel):
        return model.kernel(A, B)
    return reference.kernel(
        model.kernel, dense(A), dense(B), model.gamma_, model.coef0, model.degree
    )


@dataclass
class Solved:
    """One binary problem of a model, as the reference's dual."""

    dual: reference.Dual
    rows: np.ndarray
    multipliers: np.ndarray
    intercept: float
    scale: float = 1.0  # the model is the dual's solution times this
    tol_factor: float = 1.0

    def violation(self):
        """Of the multipliers, and of the intercept as the multiplier of their sum."""
        ranges = np.array(self.dual.ranges(self.multipliers)) * self.scale
        worst = self.dual.violation(self.multipliers) * self.scale
        if not self.dual.by_sign:
            lower, upper = ranges[0] + self.intercept
        elif len(self.dual.y) > len(
            self.rows
        ):  # nu regression: the levels are -b - epsilon and -b + epsilon
            lower, upper = ranges.mean(axis=0) + self.intercept
        else:  # nu classification: they are 1 - b and -1 - b
            shifted = ranges + self.intercept - [[1], [-1]]
            lower, upper = shifted[:, 0].max(), shifted[:, 1].min()
        return max(worst, lower, -upper) / self.tol_factor


def problems(model, X, y=None, weights=None, K=None):
    K = gram(model, X, X) if K is None else K
    weights = np.ones(len(K)) if weights is None else np.asarray(weights, np.float64)
    coefficients = np.zeros((model.dual_coef_.shape[0], len(K)))
    coefficients[:, model.support_] = dense(model.dual_coef_)
    assert not coefficients[:, weights == 0].any()
    if hasattr(model, "classes_"):
        return list(_pairs(model, K, np.asarray(y), weights, coefficients))
    rows = np.flatnonzero(weights)
    K, weights, c = K[np.ix_(rows, rows)], weights[rows], coefficients[0, rows]
    if y is None:
        dual = reference.one_class(K, weights, model.nu)
        return [Solved(dual, rows, c, model.intercept_[0], 1.0, min(1, model.nu * weights.sum()))]
    a = np.concatenate([c.clip(0), (-c).clip(0)])
    if hasattr(model, "epsilon"):
        dual = reference.epsilon_svr(K, y[rows], weights, model.C, model.epsilon)
    else:
        dual = reference.nu_svr(K, y[rows], weights, model.C, model.nu)
        dual.held = np.tile(_cancelled(dual, a, model.intercept_[0]), 2)
    return [Solved(dual, rows, a, model.intercept_[0])]


def _cancelled(dual, a, intercept):
    """In a tube of width zero, a row may hold both multipliers; dual_coef_ has their difference."""
    n = len(dual.K)
    missing, room = (dual.start.sum() - a.sum()) / 2, (dual.upper[:n] - a[:n] - a[n:]).clip(0)
    if missing <= 1e-9 * dual.start.sum():
        return np.zeros(n)
    order = np.abs(dual.slopes(a)[:n] + intercept).argsort()  # best fitted first
    return reference.fill(room[order], missing)[order.argsort()]


def _pairs(model, K, y, weights, coefficients):
    labels = np.searchsorted(model.classes_, y)
    weights = weights * model.class_weight_[labels]
    count = len(model.classes_)
    for pair, (first, second) in enumerate(combinations(range(count), 2)):
        rows = np.flatnonzero(np.isin(labels, (first, second)) & (weights > 0))
        signs = np.where(labels[rows] == (second if count == 2 else first), 1.0, -1.0)
        a = signs * coefficients[np.where(labels[rows] == first, second - 1, first), rows]
        block, scale = K[np.ix_(rows, rows)], 1.0
        if hasattr(model, "nu"):
            dual = reference.nu_svc(
                block, signs, weights[rows] / weights[rows].max(initial=0), model.nu
            )
            scale = a.sum() / dual.start.sum()
        else:
            dual = reference.c_svc(block, signs, weights[rows], model.C)
        yield Solved(dual, rows, a / scale, model.intercept_[pair], scale)


def assert_optimal(model, X, y=None, weights=None):
    assert set(model.report_.status) == {"optimal"}
    solved = problems(model, X, y, weights)
    for problem in solved:
        assert problem.dual.is_feasible(problem.multipliers)
        assert problem.violation() <= model.tol
    return solved


def scores(model, X):
    """Each binary problem's decision values, whatever the machine."""
    if not hasattr(model, "decision_function"):
        return model.predict(X)[:, None]
    if hasattr(model, "classes_"):
        model.set_params(decision_function_shape="ovo")
    values = model.decision_function(X)
    return values.reshape(len(values), -1)


def assert_identical(one, other):
    np.testing.assert_array_equal(one.support_, other.support_)
    np.testing.assert_array_equal(dense(one.dual_coef_), dense(other.dual_coef_))
    np.testing.assert_array_equal(one.intercept_, other.intercept_)
