"""Every linear objective and method, against the NumPy reference."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning

from tests.support import hooks
from tests.support import linear_oracle as oracle
from tests.support.linear_oracle import each_kind, targets
from tests.support.samples import blobs, documents
from widemargin import LinearSVC, LinearSVR
from widemargin._core import Method

each_intercept = pytest.mark.parametrize("penalize_intercept", [True, False])


@st.composite
def cases(draw):
    """Sizes cross the edges of vectors and strips; rows may repeat, and columns be constant."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    classes, features = draw(st.integers(2, 4)), draw(st.integers(1, 27))
    y = np.arange(draw(st.integers(classes, 40))) % classes
    X = rng.normal(size=(len(y), features)) + draw(st.sampled_from([0, 1, 4])) * y[:, None]
    X *= rng.random(X.shape) < draw(st.sampled_from([0.3, 1]))
    if draw(st.booleans()):
        X = X[rng.integers(len(y), size=len(y))].round()
    if draw(st.booleans()):
        X[:, 0] = 3
    weights = rng.integers(4, size=len(y)) * 0.7
    weights[:classes] = 1
    params = {
        "C": draw(st.sampled_from([1e-3, 0.1, 1, 30])),
        "tol": draw(st.sampled_from([1e-2, 1e-4, 1e-9])),
        "fit_intercept": draw(st.booleans()),
        "intercept_scaling": draw(st.sampled_from([1, 0.1, 7])),
        "penalize_intercept": draw(st.booleans()),
    }
    form = draw(st.sampled_from([np.asarray, np.float32, sp.csr_array]))
    return form(X), y, draw(st.sampled_from([None, weights])), params


@each_kind
@pytest.mark.parametrize("method", Method.__members__)
@settings(max_examples=settings().max_examples // 3)
@given(cases())
def test_the_gap_is_closed_and_the_reference_agrees(make, method, case):
    X, y, weights, params = case
    model = make(**params, warm_start=True)
    y = targets(model, y)
    oracle.assert_optimal(hooks.fit(model, X, y, weights, method=method), X, y, weights)
    problem, _ = next(oracle.problems(model, X, y, weights))
    expected = problem.primal(problem.solve())
    assert model.report_.primal_objective[0] == pytest.approx(expected, model.tol + 1e-6, 1e-7)


@each_kind
@pytest.mark.parametrize("method", Method.__members__)
def test_a_tight_tolerance_pins_the_weights(make, method):
    X, y = blobs(3)
    model, other = make(tol=1e-12), make(tol=1e-12)
    y = targets(model, y)
    ours = oracle.model_of(hooks.fit(model, X, y, method=method))
    np.testing.assert_allclose(ours, oracle.model_of(other.fit(X[::-1], y[::-1])), atol=1e-9)
    problem, outputs = next(oracle.problems(model, X, y))
    np.testing.assert_allclose(ours[outputs], problem.solve(), atol=1e-5)


@each_kind
@pytest.mark.parametrize("features", [1, 3, 4, 7, 8, 9, 23, 24, 49, 200])
def test_each_instruction_set_and_width(make, features, isa):
    X, y = blobs(3, 70, features)
    model = make(C=0.1, warm_start=True)
    X, y = X.astype(np.float32 if features % 2 else float), targets(model, y)
    oracle.assert_optimal(model.fit(X, y), X, y)
    expected = X @ np.atleast_2d(model.coef_).T + model.intercept_
    np.testing.assert_allclose(oracle.scores(model, X), expected.squeeze(), atol=1e-12)


@each_kind
@each_intercept
@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_unscaled_data_converges(make, penalize_intercept, C, load):
    X, y = load(return_X_y=True)
    model = make(C=C, penalize_intercept=penalize_intercept, warm_start=True)
    y = targets(model, y)
    oracle.assert_optimal(model.fit(X, y), X, y)
    assert model.n_iter_ < 200


@pytest.mark.parametrize("kind", ["hinge", "squared_hinge", "l1"])
def test_nearly_separable_data_at_a_large_C(kind):
    X, y = load_digits(return_X_y=True)
    model = oracle.KINDS[kind](C=1e4, warm_start=True).fit(X, y)
    oracle.assert_optimal(model, X, y)
    assert model.n_iter_ < 200


@each_kind
@each_intercept
@pytest.mark.parametrize("C", [0.1, 1e3])
def test_wide_sparse_data_with_conflicting_copies(make, penalize_intercept, C):
    X, y = documents(classes=3)
    X, y = sp.vstack([X, 1.01 * X[:9]]).tocsr(), np.append(y, (y[:9] + 1) % 3)
    model = make(C=C, penalize_intercept=penalize_intercept, warm_start=True)
    y = targets(model, y)
    oracle.assert_optimal(model.fit(X, y), X, y)


@each_kind
@pytest.mark.parametrize("shape", [(9000, 20), (900, 260), "sparse", "wide"])
def test_the_thread_count_changes_nothing(make, shape):
    if isinstance(shape, str):
        X, y = documents(9000, 150, 3) if shape == "sparse" else documents(1500, 2100, 3)
    else:
        X, y = blobs(3, shape[0] // 3, shape[1])
    one, many = make(C=0.02, n_jobs=1), make(C=0.02, n_jobs=3)
    y = targets(one, y)
    oracle.assert_identical(one.fit(X, y), many.fit(X, y))
    np.testing.assert_array_equal(oracle.scores(one, X), oracle.scores(many, X))


@pytest.mark.parametrize("method", Method.__members__)
@pytest.mark.parametrize("shape", [(8, 11), (18, 11), (30, 27), (120, 300)])
def test_l1_on_correlated_columns_takes_few_steps(method, shape):
    y = np.arange(shape[0]) % 3
    X = np.random.default_rng(1).normal(size=shape) + 4 * y[:, None]
    model = LinearSVC(penalty="l1", C=30, warm_start=True)
    oracle.assert_optimal(hooks.fit(model, X, y, method=method), X, y)
    assert model.n_iter_ < 200


def test_l1_sets_useless_weights_to_zero():
    X, y = blobs(2, 200, 30)
    coef = LinearSVC(penalty="l1", C=0.01).fit(X, y).coef_[0]
    assert coef[0] > 0.3
    assert np.count_nonzero(coef) < 5


@each_kind
def test_a_free_intercept_ignores_a_shift(make):
    X, y = blobs(3)
    model = make(penalize_intercept=False, tol=1e-10)
    y = targets(model, y)
    expected = oracle.scores(model.fit(X, y), X)
    np.testing.assert_allclose(oracle.scores(model.fit(X + 1e7, y), X + 1e7), expected, atol=1e-6)


def test_a_free_intercept_follows_the_targets():
    X, y = blobs(3)
    model = LinearSVR(penalize_intercept=False, tol=1e-10)
    y = targets(model, y)
    expected = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(X, y + 1e9).predict(X) - 1e9, expected, atol=1e-5)


@each_intercept
def test_targets_that_fit_in_the_tube_need_no_weights(penalize_intercept):
    X, y = blobs()
    y = 0.5 * y + (0 if penalize_intercept else 40)
    model = LinearSVR(epsilon=0.5, penalize_intercept=penalize_intercept).fit(X, y)
    assert not model.coef_.any()
    assert (model.report_.primal_objective[0], model.report_.relative_gap[0]) == (0, 0)


@each_kind
@each_intercept
@pytest.mark.parametrize("scale", [0, 1e-100, 1e-8, 1e3, 1e5])
def test_scales_that_float64_can_solve(make, penalize_intercept, scale):
    X, y = blobs(3)
    model = make(penalize_intercept=penalize_intercept, warm_start=True)
    X, y = X * scale, targets(model, y)
    oracle.assert_optimal(model.fit(X, y), X, y)


@each_kind
def test_scales_that_it_cannot_are_named(make):
    X, y = blobs(3)
    y = targets(make(), y)
    with pytest.warns(ConvergenceWarning, match="rounding in float64.*Scale the features"):
        model = make(max_iter=10**12).fit(X * 1e40, y)
    assert np.isfinite(oracle.scores(model, X)).all()
    with pytest.raises(ValueError, match="C times the largest weight"):
        make(C=1e300).fit(X, y, np.full(len(y), 1e100))
    X[0, 0] = 3e120
    with pytest.raises(ValueError, match="too large a scale"):
        make().fit(X, y)


def test_a_tolerance_below_rounding_ends_soon_with_the_best_model():
    X, y = blobs(3)
    model = LinearSVC(multi_class="crammer_singer", tol=1e-30, class_weight={0: 1e3, 1: 1e-4})
    with pytest.warns(ConvergenceWarning, match="rounding in float64"):
        model.fit(20 * X, y)
    assert model.n_iter_ < 100
    assert model.report_.relative_gap[0] < 1e-9


def test_separable_data_needs_no_more_digits_at_a_huge_C():
    X, y = blobs()
    X[:, 0] += 9 * y
    hard = LinearSVC(C=np.inf, tol=1e-9).fit(X, y)
    huge = LinearSVC(C=1e30, loss="hinge", penalize_intercept=False, tol=1e-9).fit(X, y)
    np.testing.assert_allclose(oracle.model_of(huge), oracle.model_of(hard), atol=1e-6)


def test_huge_targets_are_refused():
    X, y = blobs()
    with pytest.raises(ValueError, match="scale the targets"):
        LinearSVR().fit(X, y * 1e200)
