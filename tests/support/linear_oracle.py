"""Judges a fitted linear machine by the NumPy reference."""

import numpy as np
import pytest

from tests.support import hooks
from tests.support.linear_reference import Problem
from tests.support.oracle import dense
from widemargin import LinearSVC, LinearSVR

EPSILON = np.finfo(float).eps

# One estimator for each objective.
KINDS = {
    "hinge": lambda **params: LinearSVC(loss="hinge", **params),
    "squared_hinge": LinearSVC,
    "l1": lambda **params: LinearSVC(penalty="l1", **params),
    "crammer_singer": lambda **params: LinearSVC(multi_class="crammer_singer", **params),
    "epsilon": lambda **params: LinearSVR(**{"epsilon": 0.1, **params}),
    "squared_epsilon": lambda **params: LinearSVR(
        **{"epsilon": 0.1, "loss": "squared_epsilon_insensitive", **params}
    ),
}
each_kind = pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)


def targets(model, y):
    """Labels for the classifier, and a quantity for the regressor."""
    return y if isinstance(model, LinearSVC) else y + 0.4 * np.sin(np.arange(len(y)))


def scores(model, X):
    return model.decision_function(X) if isinstance(model, LinearSVC) else model.predict(X)


def problems(model, X, y, weights=None):
    """Yield each problem that the model should solve, and the outputs that belong to it."""
    X = dense(X).astype(float)
    costs = model.C * (np.ones(len(y)) if weights is None else weights)
    scaling = model.fit_intercept and (
        model.intercept_scaling if model.penalize_intercept else np.inf
    )
    shared = {"scaling": float(scaling), "squared": "squared" in model.loss}
    if isinstance(model, LinearSVR):
        yield Problem(X, y, costs, model.epsilon, **shared), [0]
        return
    labels = np.searchsorted(model.classes_, y)
    factors, classes = model.class_weight_[labels], len(model.classes_)
    shared["l1"] = model.penalty == "l1"
    if model.multi_class == "crammer_singer":
        joint = Problem(X, labels, costs * factors, joint=True, scaling=shared["scaling"])
        yield joint, list(range(classes if classes > 2 else 1))
    elif classes == 2:
        yield Problem(X, 2.0 * labels - 1, costs * factors, **shared), [0]
    else:
        for own in range(classes):
            mine = labels == own
            yield Problem(X, 2.0 * mine - 1, costs * np.where(mine, factors, 1), **shared), [own]


def rows_of(values, problem, outputs):
    """Crammer and Singer's two outputs are stored as their difference."""
    values = values[outputs]
    return np.vstack([-values, values]) / 2 if problem.joint and len(values) == 1 else values


def model_of(model):
    coef = np.atleast_2d(model.coef_)
    return np.column_stack([coef, np.zeros(len(coef)) + model.intercept_])


def assert_optimal(model, X, y, weights=None):
    """Recompute the duality gap. The model needs warm_start=True, which keeps its multipliers."""
    assert set(model.report_.status) == {"optimal"}
    pairs = zip(problems(model, X, y, weights), model.report_, strict=True)
    for (problem, outputs), report in pairs:
        primal = problem.primal(rows_of(model_of(model), problem, outputs))
        multipliers = rows_of(hooks.multipliers(model), problem, outputs)
        dual = problem.dual(multipliers)
        rounding = 1e-11 * primal + 1e-14
        assert -rounding <= primal - dual <= model.tol * primal + rounding, (primal, dual)
        assert report.primal_objective == pytest.approx(primal, rel=1e-9, abs=1e-14), (
            primal,
            report,
        )
        # At a large C the dual's sums cancel, so that the last bit of the data moves it.
        low, high = (
            problem.dual(multipliers.astype(np.longdouble), nudge) for nudge in (-EPSILON, EPSILON)
        )
        assert low - rounding <= report.dual_objective <= high + rounding, (low, high, report)
        assert 0 <= report.relative_gap <= model.tol


def assert_identical(one, other):
    np.testing.assert_array_equal(model_of(one), model_of(other))
    np.testing.assert_array_equal(one.report_, other.report_)
