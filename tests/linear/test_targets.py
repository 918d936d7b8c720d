"""Several targets in one linear fit, and targets far from the rest."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

from tests.support import linear_oracle as oracle
from tests.support.linear_oracle import each_kind
from tests.support.samples import blobs, documents
from widemargin import LinearSVR


@each_kind
@pytest.mark.parametrize("penalize_intercept", [True, False])
@pytest.mark.parametrize("data", [blobs(3), documents(classes=3)], ids=["narrow", "wide"])
def test_each_output_is_a_separate_fit_bit_for_bit(make, penalize_intercept, data):
    X, y = data
    model, weights = make(penalize_intercept=penalize_intercept), np.arange(len(y)) % 4 / 2
    Y = np.eye(3, dtype=int)[y] if is_classifier(model) else np.cos(y[:, None] + np.arange(3)) + 9
    model.fit(X, Y, weights)
    for output, column in enumerate(Y.T):
        alone = clone(model).fit(X, column, weights)
        np.testing.assert_array_equal(oracle.model_of(model)[output], oracle.model_of(alone)[0])
        assert model.report_[output] == alone.report_[0]


@pytest.mark.parametrize("kind", ["hinge", "l1", "crammer_singer"])
def test_a_label_that_never_varies_is_a_constant(kind):
    X, y = blobs()
    Y = np.column_stack([y, 0 * y, 0 * y + 1])
    with pytest.warns(UserWarning, match=r"Labels \[1, 2\] have one value"):
        model = oracle.KINDS[kind](warm_start=True).fit(X, Y)
    np.testing.assert_array_equal(model.decision_function(X)[:, 1:], [[-1, 1]] * len(y))
    assert set(model.report_.status) == {"optimal"}


def with_codes(code, columns=3):
    """A noisy plane, with a code in place of every fiftieth target."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, columns))
    y = X[:, :3].sum(axis=1) + 2 + rng.normal(size=300)
    y[::50] = code
    return X, y


@pytest.mark.parametrize("code", [1e9, -1e12, 1e36])
@pytest.mark.parametrize("columns", [3, 2500])
@pytest.mark.parametrize("options", [{}, {"epsilon": 0.2, "penalize_intercept": False}])
def test_how_far_a_target_lies_outside_the_tube_changes_nothing(code, columns, options):
    X, y = with_codes(code, columns)
    model = LinearSVR(C=1 / columns**1.1, **options)
    exact = clone(model).set_params(tol=1e-9).fit(*with_codes(np.sign(code) * 50, columns))
    np.testing.assert_allclose(model.fit(X, y).predict(X), exact.predict(X), atol=0.1)
    loss = np.maximum(np.abs(model.predict(X) - y) - model.epsilon, 0).sum()
    assert model.report_.primal_objective[0] == pytest.approx(model.C * loss, rel=1e-6)
    assert model.report_.relative_gap[0] <= model.tol


def test_far_targets_that_a_column_explains_are_fitted():
    X, y = with_codes(1e4)
    y[1] = 1e15
    X = np.column_stack([X, 1e4 * (y == 1e4)])
    errors = np.delete(LinearSVR().fit(X, y).predict(X) - y, 1)
    assert np.abs(errors).max() < 5


def test_a_far_target_does_not_hide_an_unfinished_fit():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert LinearSVR(max_iter=1).fit(*with_codes(1e12)).n_iter_ == 1
