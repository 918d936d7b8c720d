"""LinearSVC and LinearSVR over partitions, on Dask's local scheduler."""

import pickle
import time

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from tests.support.partitioned import Reads, cut, fit, use_small_batches
from tests.support.samples import blobs, documents
from widemargin import LinearSVC, LinearSVR, NotSeparableError, distributed
from widemargin._linear.model import LinearModel
from widemargin.distributed import _linear
from widemargin.distributed._sums import solve_by_sums

LOSSES = [
    LinearSVC(loss="hinge"),
    LinearSVC(loss="squared_hinge"),
    LinearSVR(loss="epsilon_insensitive", epsilon=0.2),
    LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.2),
]
each_loss = pytest.mark.parametrize("estimator", LOSSES, ids=lambda estimator: estimator.loss)
BY_SUMS, BY_CANDIDATES = "rows with a loss", "violators"


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    use_small_batches(monkeypatch)


def problem_for(estimator, noisy=True, classes=2):
    """Most rows have a loss, or else hardly any."""
    X, y = blobs(classes, 600 // classes)
    if isinstance(estimator, LinearSVR):
        return X, 3 + X @ [1, -2, 0.5] + (1 if noisy else 0.19) * np.sin(np.arange(len(y)))
    return X + (-np.outer(y, [1, 0, 0]) if noisy else 8 * np.eye(3)[y]), y


def objectives(model, X, y, weights):
    """The primal objective of each problem, from the public attributes."""
    coef, intercept = np.atleast_2d(model.coef_), model.intercept_
    scores, weights = X @ coef.T + intercept, np.ones(len(y)) if weights is None else weights
    if isinstance(model, LinearSVR):
        errors, costs = np.abs(y[:, None] - scores) - model.epsilon, weights[:, None]
    else:
        own = y[:, None] == model.classes_[-len(coef) :]
        factors = model.class_weight_[np.searchsorted(model.classes_, y), None]
        errors = 1 - np.where(own, scores, -scores)
        costs = weights[:, None] * np.where(own | (len(coef) == 1), factors, 1)
    losses = errors.clip(0) ** (2 if model.loss.startswith("squared") else 1)
    constant = model.penalize_intercept * intercept / model.intercept_scaling
    return ((coef**2).sum(axis=1) + constant**2) / 2 + model.C * (costs * losses).sum(axis=0)


def assert_proved(model, X, y, weights=None):
    """The report's bounds are true, and enclose the optimum of an ordinary fit."""
    report = model.report_
    best = clone(model).set_params(tol=1e-10, verbose=False).fit(X, y, weights).report_
    assert set(report.status) == {"optimal"}
    np.testing.assert_allclose(report.primal_objective, objectives(model, X, y, weights), 1e-9)
    assert (report.dual_objective <= best.primal_objective * (1 + 1e-9)).all()
    assert (
        report.primal_objective - report.dual_objective <= model.tol * best.primal_objective
    ).all()


@each_loss
@pytest.mark.parametrize("method", [BY_SUMS, BY_CANDIDATES])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "intercept", [{"intercept_scaling": 3}, {"penalize_intercept": False}], ids=str
)
def test_the_optimum_is_over_all_rows(estimator, method, form, intercept, capsys):
    X, y = problem_for(estimator, noisy=method == BY_SUMS)
    weights = np.random.default_rng(0).integers(4, size=len(y)) / 2
    model = fit(clone(estimator).set_params(verbose=True, **intercept), form(X), y, weights, 3)
    assert method in capsys.readouterr().err
    assert_proved(model, X, y, weights)


@each_loss
@pytest.mark.parametrize("params", [{"fit_intercept": False}, {"tol": 1e-8}, {"C": 1e-4}], ids=str)
def test_other_parameters(estimator, params):
    X, y = problem_for(estimator)
    X = X.astype(np.float32)
    assert_proved(fit(clone(estimator).set_params(**params), X, y, lengths=2), X, y)


@each_loss
def test_the_estimator_is_that_of_an_ordinary_fit(estimator):
    X, y = problem_for(estimator, classes=3)
    model, expected = fit(clone(estimator), X, y), clone(estimator).fit(X, y)
    assert vars(model).keys() == vars(expected).keys()
    assert model.coef_.shape == expected.coef_.shape
    assert model.report_.dtype == expected.report_.dtype
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize("noisy", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 1: 0.5}], ids=str)
def test_class_weights(class_weight, classes, noisy):
    X, y = (part[100:] for part in problem_for(LinearSVC(), noisy, classes))
    assert_proved(fit(LinearSVC(class_weight=class_weight), X, y), X, y)


@pytest.mark.parametrize("classes", [3, 4])
def test_a_class_without_weight(classes):
    X, y = blobs(classes, 200)
    model = fit(LinearSVC(tol=1e-12), X, y, 1.0 * (y != 1))
    np.testing.assert_allclose(model.coef_, clone(model).fit(X, y, y != 1).coef_, atol=1e-5)
    assert 1 not in model.predict(X)


@each_loss
def test_a_free_intercept_ignores_a_shift(estimator):
    X, y = problem_for(estimator)
    estimator = clone(estimator).set_params(penalize_intercept=False, tol=1e-6)
    shifted = fit(clone(estimator), X + 1e7, y + 10**7, lengths=2).report_.primal_objective
    assert shifted == pytest.approx(estimator.fit(X, y).report_.primal_objective, rel=2e-6)


def test_targets_without_noise():
    X, _ = blobs(2, 300)
    assert_proved(fit(LinearSVR(), X, X[:, 0] + 1), X, X[:, 0] + 1)


@pytest.mark.parametrize("code", [1e9, -1e36])
@pytest.mark.parametrize("method", [BY_SUMS, BY_CANDIDATES])
@pytest.mark.parametrize("penalize_intercept", [True, False])
def test_far_targets_hide_no_other_loss(code, method, penalize_intercept, capsys):
    model = LinearSVR(epsilon=0.2, tol=1e-6, penalize_intercept=penalize_intercept, verbose=True)
    X, y = problem_for(model, noisy=method == BY_SUMS)
    y[::100] = np.sign(code) * 50  # outside the tube, it makes no difference how far
    exact = clone(model).set_params(tol=1e-9, verbose=False).fit(X, y)
    far = np.where(np.arange(len(y)) % 100, y, code)
    least = exact.report_.primal_objective
    assert objectives(fit(model, X, far), X, y, None) == pytest.approx(least, rel=1e-5)
    assert method in capsys.readouterr().err
    assert_proved(model, X, far)


def test_a_far_target_does_not_hide_an_unfinished_fit():
    X, y = problem_for(LinearSVR())
    y[::100] = 1e12
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = fit(LinearSVR(max_iter=2), X, y)
    assert model.report_.primal_objective == pytest.approx(objectives(model, X, y, None))


def test_hard_margin():
    X, y = problem_for(LinearSVC(), noisy=False, classes=3)
    model = fit(LinearSVC(C=np.inf), X, y)
    assert model.functional_margin(X, y).min() >= 1 - 1e-12
    np.testing.assert_allclose(model.margin_, clone(model).fit(X, y).margin_, rtol=model.tol)
    with pytest.raises(MemoryError, match="support_budget"):
        fit(model, X, y, support_budget=100)
    with pytest.raises(NotSeparableError, match="cannot be separated from the rest"):
        fit(model, *blobs(3, 200))


@each_loss
def test_wide_data(estimator, capsys):
    X, y = documents(300, words=1500)
    estimator = clone(estimator).set_params(C=0.05, verbose=True)
    assert_proved(fit(estimator, X, y, lengths=2), X, y)
    assert BY_SUMS not in capsys.readouterr().err
    if estimator.loss.startswith("squared"):
        assert_proved(fit(estimator, X, y, lengths=2, support_budget="20 kB"), X, y)
        assert BY_SUMS in capsys.readouterr().err
    else:
        with pytest.raises(MemoryError, match="a squared loss"):
            fit(estimator, X, y, support_budget="20 kB")


@each_loss
def test_sums_through_a_feature_map(estimator, monkeypatch):
    def through_the_map(data, settings, losses, _, driver):
        zeros = LinearModel(np.zeros((1, 6)), np.zeros(1))
        return solve_by_sums(data, settings, losses, zeros, driver, with_squares)

    def with_squares(X):
        return np.hstack([X, X * X])

    monkeypatch.setattr(_linear, "solve_by_sums", through_the_map)
    X, y = problem_for(estimator)
    model = fit(clone(estimator).set_params(penalize_intercept=False), X, y, lengths=2)
    assert_proved(model, with_squares(X), y)


def test_problems_take_turns_when_the_budget_is_small():
    X, y = blobs(3, 200)
    assert_proved(fit(LinearSVC(), X, y, support_budget=300), X, y)


@pytest.mark.parametrize("noisy", [True, False])
def test_max_iter_leaves_a_true_report(noisy):
    X, y = problem_for(LinearSVC(), noisy)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = fit(LinearSVC(loss="hinge", max_iter=2, tol=1e-9), X, y)
    assert model.n_iter_ == 2
    assert model.report_.primal_objective == pytest.approx(objectives(model, X, y, None))


def test_max_time_keeps_the_model_so_far_and_a_warm_start_goes_on(monkeypatch):
    X, y = problem_for(LinearSVC())
    reads, clock = Reads(), time.monotonic
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: clock() + 1000 * reads.passes)
        with pytest.warns(ConvergenceWarning, match="max_time"):
            model = distributed.fit(LinearSVC(max_time=2500, tol=1e-9), cut(X, read=reads), y)
    assert reads.passes == 3
    assert model.report_.primal_objective == pytest.approx(objectives(model, X, y, None))
    assert_proved(fit(model.set_params(max_time=None, warm_start=True), X, y), X, y)
    assert fit(model, X, y).n_iter_ == 0


@pytest.mark.parametrize("noisy", [True, False])
def test_a_report_claims_nothing_that_no_pass_has_shown(noisy):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = fit(LinearSVC(max_time=1e-9), *problem_for(LinearSVC(), noisy))
    assert model.report_.relative_gap[0] == 1


def test_a_tolerance_beyond_float64_ends_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="raise tol"):
        model = fit(LinearSVC(tol=1e-18), *blobs(2, 300), lengths=2)
    assert model.report_.relative_gap[0] < 1e-12


def test_an_overflow_in_one_row_is_an_error():
    X, y = blobs(2, 300)
    X[150] = 1e200
    with pytest.raises(ValueError, match=r"(?i)scale"):
        fit(LinearSVC(), X, y)
