"""Judges a capped model in NumPy: its objective, and the least over the span of its vectors."""

from itertools import combinations

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from tests.support import oracle


def objective(w, b, features, costs, targets, sides, epsilon, price):
    """`sides` says which signs of the residual are errors; `price` is the intercept's own cost."""
    errors = np.outer(targets - features @ w - b, [1, -1]) - epsilon
    return w @ w / 2 + costs @ (sides * errors.clip(0)).sum(axis=1) + price * b


def minimum(w, b, *problem):
    """An upper bound that is close: BFGS from (w, b), with each corner rounded less and less."""
    features, costs, targets, sides, epsilon, price = problem

    def smoothed(point, width):
        w, b = point[:-1], point[-1]
        errors = (np.outer(targets - features @ w - b, [1, -1]) - epsilon) / width
        loss = width * costs @ (sides * np.logaddexp(0, errors)).sum(axis=1)
        pull = costs * ((sides * expit(errors)) @ [1, -1])
        return w @ w / 2 + loss + price * b, np.append(w - pull @ features, price - pull.sum())

    point, scale, values = np.append(w, b), max(1, abs(b)), []
    for width in 10.0 ** -np.arange(2, 6):
        point = minimize(
            smoothed, point, (width * scale,), "BFGS", jac=True, options={"maxiter": 60}
        ).x
        values.append(objective(point[:-1], point[-1], *problem))
    return min(values)


def problems(model, y, weights):
    """For each: its rows, their costs, targets and sides, its vectors and their coefficients."""
    coefficients, every = oracle.dense(model.dual_coef_), np.arange(len(model.support_))
    if not hasattr(model, "classes_"):
        costs = weights * getattr(model, "C", 1)
        targets, sides = (0 * weights, [1, 0]) if y is None else (y, [1, 1])
        yield np.arange(len(weights)), costs, targets, np.array(sides), every, coefficients[0]
        return
    count, own = len(model.classes_), y[model.support_]
    for first, second in combinations(range(count), 2):
        rows, vectors = (
            np.flatnonzero(np.isin(y, (first, second))),
            every[np.isin(own, (first, second))],
        )
        signs = np.where(y[rows] == (second if count == 2 else first), 1, -1)
        costs = model.C * weights[rows] * model.class_weight_[y[rows]]
        values = coefficients[np.where(own[vectors] == first, second - 1, first), vectors]
        yield rows, costs, signs, np.column_stack([signs > 0, signs < 0]), vectors, values


def assert_optimal(model, X, y=None, weights=None):
    X = oracle.dense(X).astype(np.float64)
    weights = np.ones(len(X)) if weights is None else weights
    assert len(model.support_) <= model.max_support
    assert (weights[model.support_] > 0).all()
    np.testing.assert_array_equal(oracle.dense(model.support_vectors_), X[model.support_])
    assert set(model.report_.status) == {"optimal"}
    K, scores = oracle.gram(model, X, X[model.support_]), oracle.scores(model, X)
    epsilon, price = getattr(model, "epsilon", 0), getattr(model, "nu", 0) * weights.sum()
    for at, (rows, *terms, vectors, values) in enumerate(problems(model, y, weights)):
        report, b = model.report_[at], model.intercept_[at]
        np.testing.assert_allclose(
            scores[rows, at], K[rows][:, vectors] @ values + b, rtol=1e-6, atol=1e-6
        )
        vectors, values = vectors[values != 0], values[values != 0]
        levels, axes = np.linalg.eigh(K[model.support_[vectors]][:, vectors])
        roots, axes = (part[..., levels > 1e-14 * levels.max(initial=0)] for part in (levels, axes))
        problem = K[rows][:, vectors] @ axes / roots**0.5, *terms, epsilon, price
        w = roots**0.5 * (values @ axes)
        reached, least = objective(w, b, *problem), minimum(w, b, *problem)
        rounding = 1e-7 * (abs(reached) + 1)
        if np.isnan(report.kkt_violation):
            assert report.capped
            assert report.duality_gap <= model.tol * abs(report.dual_objective)
            assert abs(reached - report.primal_objective) <= rounding
        # Otherwise it is the exact solver's, whose intercept is only within tol of the best.
        assert report.dual_objective <= least + rounding
        assert reached - least <= report.duality_gap + rounding + model.tol * abs(reached)
