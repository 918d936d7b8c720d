"""A column on a far larger scale than the rest, such as a timestamp."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs

from widemargin import SVC, LinearSVC, NotSeparableError

each_unit = pytest.mark.parametrize("unit", [1, 1000], ids=["seconds", "milliseconds"])
each_hard_margin = pytest.mark.parametrize(
    "model",
    [
        LinearSVC(C=np.inf),
        LinearSVC(C=np.inf, multi_class="crammer_singer"),
        SVC(C=np.inf, kernel="linear"),
    ],
    ids=["ovr", "crammer_singer", "kernel"],
)
TAME = 1e-4  # a unit on which the times need no special care, and are still all but unpenalised


def with_times(X, unit):
    return np.c_[X, unit * (1.7e9 + 3e7 * np.random.default_rng(0).random(len(X)))]


def assert_same_optimum(model, tame):
    assert set(model.report_.status) == set(tame.report_.status) == {"optimal"}
    found, wanted = model.report_.primal_objective, tame.report_.primal_objective
    np.testing.assert_allclose(found, wanted, rtol=2 * model.tol)


@each_unit
@pytest.mark.parametrize("penalize_intercept", [True, False])
def test_crammer_singer_converges(unit, penalize_intercept):
    X, y = load_digits(return_X_y=True)
    model = LinearSVC(multi_class="crammer_singer", penalize_intercept=penalize_intercept)
    fits = (clone(model).fit(with_times(X / 16, each), y) for each in (unit, TAME))
    assert_same_optimum(*fits)


@each_unit
@each_hard_margin
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_hard_margin_is_found(unit, model, form):
    X, y = make_blobs(300, 5, centers=3, cluster_std=0.5, random_state=0)
    fitted = clone(model).fit(form(with_times(X, unit)), y)
    assert_same_optimum(fitted, clone(model).fit(with_times(X, TAME), y))
    assert fitted.functional_margin(with_times(X, unit), y).min() >= 1 - fitted.tol


@each_hard_margin
@pytest.mark.parametrize("unit", [1e-18, 1, 1e9])
def test_overlapping_classes_are_still_refused(unit, model):
    X, y = make_blobs(300, 5, centers=3, cluster_std=5, random_state=0)
    with pytest.raises(NotSeparableError, match="cannot be separated"):
        clone(model).fit(with_times(X, unit), y)


def test_crammer_singer_converges_beside_two_related_times():
    X, y = make_blobs(400, 40, centers=8, cluster_std=3, random_state=0)
    X, delays = with_times(X, 1), np.random.default_rng(0).random(800)[400:]
    model = LinearSVC(multi_class="crammer_singer", max_iter=150)
    tame = np.c_[X[:, :-1], TAME * X[:, -1], 3600 * delays]
    fits = (clone(model).fit(each, y) for each in (np.c_[X, X[:, -1] + 3600 * delays], tame))
    assert_same_optimum(*fits)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(6))
def test_crammer_singer_separates_beside_nanoseconds(seed):
    X, y = make_blobs(400, 10, centers=8, random_state=seed)
    model = LinearSVC(C=np.inf, multi_class="crammer_singer", penalize_intercept=False)
    assert model.fit(with_times(X, 1e9), y).score(with_times(X, 1e9), y) == 1


@each_hard_margin
def test_a_thin_margin_counts_as_it_does_without_the_times(model):
    rng = np.random.default_rng(0)
    X = rng.random((300, 3))
    y = X[:, 0] > 0.5
    X[:, 0] = 0.5 + np.where(y, 1, -1) * np.where(X[:, 1] < 0.5, 2e-5, 0.4)
    fitted = clone(model).fit(with_times(X, 1), y)
    assert fitted.functional_margin(with_times(X, 1), y).min() >= 1 - fitted.tol


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_no_limit_on_steps_makes_separable_classes_inseparable():
    X, y = make_blobs(600, 5, centers=2, cluster_std=0.5, random_state=0)
    X, model = with_times(X, 1), SVC(C=np.inf, kernel="linear")
    steps = model.fit(X, y).n_iter_[0]
    for limit in range(steps - 40, steps, 5):
        assert model.set_params(max_iter=limit).fit(X, y).report_.status == ["max_iter"]
    assert model.set_params(max_iter=steps + 1).fit(X, y).report_.status == ["optimal"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_slices_of_time_reach_a_hard_margin():
    X, y = make_blobs(1000, 20, centers=2, random_state=0)
    X, model = with_times(X, 1), SVC(C=np.inf, kernel="linear", warm_start=True, max_time=1e-9)
    assert [model.fit(X, y).report_.status[0] for _ in range(2)] == ["max_time", "optimal"]
    assert model.functional_margin(X, y).min() >= 1 - model.tol


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_slices_of_time_reach_a_refusal():
    X, y = make_blobs(1500, 5, centers=2, cluster_std=8, random_state=0)
    X, model = with_times(X, 1), SVC(C=np.inf, kernel="linear", warm_start=True, max_time=1e-9)
    model.fit(X, y)
    with pytest.raises(NotSeparableError):
        model.fit(X, y)


@pytest.mark.parametrize("C", [1000, np.inf])
def test_a_warm_start_ends_where_a_cold_one_does(C):
    for seed in range(100):
        X, y = make_blobs(
            300, 3, centers=[[0, 0, 0], [3, 3, 3]], cluster_std=0.5, random_state=seed
        )
        X, model = with_times(X, 1000), SVC(C=C, kernel="linear", warm_start=True)
        cold = clone(model).fit(X, y)
        assert_same_optimum(model.fit(X[:200], y[:200]).fit(X, y), cold)
