"""Weights, hard margins, margins and probabilities of the linear machines."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError

from tests.support import linear_oracle as oracle
from tests.support.linear_oracle import each_kind, targets
from tests.support.samples import blobs, documents
from widemargin import SVC, LinearSVC, NotSeparableError

each_form = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
each_scheme = pytest.mark.parametrize("multi_class", ["ovr", "crammer_singer"])


@each_kind
@each_form
def test_a_zero_weight_deletes_the_row(make, form):
    X, y = blobs(3)
    y, weights = targets(make(), y), np.arange(len(y)) >= 6
    X[0] = 1e200
    oracle.assert_identical(make().fit(form(X), y, weights), make().fit(form(X[6:]), y[6:]))


@each_kind
@each_form
def test_integer_weights_repeat_rows(make, form):
    X, y = blobs(3)
    y, counts = targets(make(), y), np.arange(len(y)) % 4
    weighted = make(tol=1e-12).fit(form(X), y, counts)
    repeated = make(tol=1e-12).fit(form(X.repeat(counts, axis=0)), y.repeat(counts))
    np.testing.assert_allclose(oracle.scores(weighted, X), oracle.scores(repeated, X), atol=1e-9)


@each_kind
def test_weights_over_many_orders_of_magnitude(make):
    X, y = blobs(3)
    y, weights = targets(make(), y), np.random.default_rng(0).permutation(np.logspace(-6, 6, 60))
    oracle.assert_optimal(make(warm_start=True).fit(X, y, weights), X, y, weights)


@each_kind
@pytest.mark.parametrize(("weight", "cause"), [(np.nan, "NaN"), (-2, "negative"), (0, "zero")])
def test_bad_weights_are_named(make, weight, cause):
    X, y = blobs()
    with pytest.raises(ValueError, match=cause):
        make().fit(X, y, np.full(len(y), weight))


@each_scheme
@pytest.mark.parametrize("classes", [3, 4])
def test_a_class_without_weight_keeps_its_place_and_never_wins(multi_class, classes):
    X, y = blobs(classes)
    params = {"multi_class": multi_class, "tol": 1e-10, "class_weight": {1: 2.0}}
    model = LinearSVC(**params, warm_start=True).fit(X, y, y > 0)
    without = LinearSVC(**params).fit(X[y > 0], y[y > 0])
    queries = 10 * np.random.default_rng(0).normal(size=(300, 3))
    assert model.classes_.tolist() == list(range(classes))
    assert model.decision_function(queries).shape == (300, classes)
    np.testing.assert_array_equal(model.predict(queries), without.predict(queries))
    rest = X[y > 0], y[y > 0]
    np.testing.assert_allclose(model.slack(*rest), without.slack(*rest), atol=1e-7)
    assert model.fit(X, y, y > 0).n_iter_ == 0
    probabilities = model.set_params(probability=True).fit(X, y, y > 0).predict_proba(queries)
    assert (probabilities[:, 0] == 0).all()
    assert (probabilities[:, 1:] > 0).all()


@each_scheme
def test_a_class_weight_of_zero_never_wins(multi_class):
    X, y = blobs(3)
    model = LinearSVC(multi_class=multi_class, class_weight={0: 0}).fit(X, y)
    assert set(model.predict(np.vstack([X, -9 * X]))) == {1, 2}


@each_scheme
@pytest.mark.parametrize("class_weight", [{0: 4, 2: 0.2}, "balanced"])
def test_class_weights_reach_the_right_rows(multi_class, class_weight):
    X, y = (part[12:] for part in blobs(3))
    weights = 1.0 + np.arange(len(y)) % 3
    model = LinearSVC(multi_class=multi_class, class_weight=class_weight, warm_start=True)
    oracle.assert_optimal(model.fit(X, y, weights), X, y, weights)


def test_a_free_intercept_gives_the_linear_kernels_model():
    X, y = blobs(2, 40)
    model = LinearSVC(loss="hinge", penalize_intercept=False, tol=1e-12).fit(X, y)
    kernel = SVC(kernel="linear", tol=1e-10).fit(X, y)
    np.testing.assert_allclose(oracle.model_of(model), oracle.model_of(kernel), atol=1e-8)
    for method in "functional_margin", "geometric_margin", "slack":
        ours, theirs = getattr(model, method)(X, y), getattr(kernel, method)(X, y)
        np.testing.assert_allclose(ours, theirs, atol=1e-7)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_hard_margin_of_the_textbook(loss, scale):
    X, y = scale * np.array([[3, 3], [4, 3], [1, 1]]), [1, 1, -1]
    model = LinearSVC(C=np.inf, loss=loss, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(model.coef_ * scale, [[0.5, 0.5]])
    np.testing.assert_allclose(model.intercept_, [-2])
    np.testing.assert_allclose(model.margin_, [np.sqrt(2) * scale])
    np.testing.assert_allclose(model.functional_margin(X, y), [1, 1.5, 1])


@each_scheme
@pytest.mark.parametrize("data", [documents(classes=3), blobs(3, 15, 60)], ids=["wide", "narrow"])
def test_a_hard_margin_leaves_no_slack(multi_class, data):
    X, y = 0.01 * data[0], data[1]
    model = LinearSVC(C=np.inf, multi_class=multi_class).fit(X, y)
    assert not model.slack(X, y).any()
    soft = LinearSVC(C=1e9, loss="hinge", multi_class=multi_class, penalize_intercept=False)
    expected = soft.fit(X, y).report_.primal_objective
    np.testing.assert_allclose(model.report_.primal_objective, expected, 2e-4)


@pytest.mark.parametrize(
    ("X", "y", "multi_class", "subject"),
    [
        ([[0], [1], [2], [3]], [0, 1, 0, 1], "ovr", "Classes 0 and 1"),
        ([[1], [1]], [0, 1], "ovr", "Classes 0 and 1"),
        ([[0], [1], [2]], [0, 1, 2], "ovr", "Class 1 .* the rest"),
        ([[0], [1], [2], [3]], [0, 1, 2, 0], "crammer_singer", "The classes"),
    ],
)
def test_inseparable_classes_are_named(X, y, multi_class, subject):
    with pytest.raises(NotSeparableError, match=f"{subject}.*finite C"):
        LinearSVC(C=np.inf, multi_class=multi_class).fit(X, y)


@each_scheme
def test_slack_is_the_loss_of_the_objective(multi_class):
    X, y = blobs(3)
    model = LinearSVC(loss="hinge", multi_class=multi_class).fit(X, y)
    fitted = oracle.model_of(model)
    losses = [problem.losses(fitted[outputs]) for problem, outputs in oracle.problems(model, X, y)]
    np.testing.assert_allclose(model.slack(X, y), np.max(losses, axis=0), atol=1e-12)
    normals = (
        model.coef_ if multi_class == "ovr" else model.coef_[[0, 0, 1]] - model.coef_[[1, 2, 2]]
    )
    np.testing.assert_allclose(model.margin_, 1 / np.linalg.norm(normals, axis=1))


@each_scheme
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_calibrated(multi_class, classes):
    model = LinearSVC(multi_class=multi_class, probability=True, random_state=0)
    X, _ = blobs(classes, 2000, seed=1)
    probabilities = model.fit(*blobs(classes, 300)).predict_proba(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), probabilities)
    truth = np.exp(-((X[:, :1] - 2 * np.arange(classes)) ** 2) / 2)
    truth /= truth.sum(axis=1, keepdims=True)
    assert np.abs(probabilities - truth).mean() < (0.03 if classes == 2 else 0.12)


def test_probabilities_come_from_held_out_rows():
    X = np.random.default_rng(0).normal(size=(60, 200))
    model = LinearSVC(probability=True, random_state=0).fit(X, np.arange(60) % 2)
    assert np.abs(model.predict_proba(X) - 0.5).max() < 0.3


def test_the_sigmoid_is_upright_on_two_rows():
    assert LinearSVC(probability=True).fit([[0], [1]], [0, 1]).predict([[-1], [2]]).tolist() == [
        0,
        1,
    ]


def test_probabilities_need_the_option_at_fit():
    model = LinearSVC().fit(*blobs())
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=True"):
        model.set_params(probability=True).predict_proba(blobs()[0])
