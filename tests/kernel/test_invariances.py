"""Shifts, scales and relabellings that the problem ignores, and scales that float64 cannot hold."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from tests.support import oracle
from tests.support.samples import MACHINES, blobs, targets_for
from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize(("kernel", "shift"), [("linear", 1e5), ("rbf", 1e8), ("laplacian", 1e8)])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("rows", [20, 150])
def test_a_shift_of_x_changes_no_decision(machine, kernel, shift, form, rows):
    if machine is OneClassSVM and kernel == "linear":
        return pytest.skip("linear one-class measures from the origin")
    X, y = blobs(3, rows)
    X, y = (X + shift) - shift, targets_for(machine, y)
    params = {"kernel": kernel, "tol": 1e-6} | ({"nu": 0.73} if machine is NuSVC else {})
    plain = machine(**params).fit(X, y)
    shifted = machine(**params).fit(form(X + shift), y)
    np.testing.assert_allclose(
        oracle.scores(shifted, form(X + shift)), oracle.scores(plain, X), atol=1e-4
    )


@pytest.mark.parametrize("machine", [SVC, SVR, NuSVR])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_column_of_timestamps_leaves_a_linear_model_within_tol(machine, form):
    X, y = blobs(rows=100)
    X[:, 1] = (X[:, 1] * 1e4).round()
    stamped, y = form(X + np.array([0, 1.7e9, 0])), targets_for(machine, y)
    np.testing.assert_allclose(
        oracle.scores(machine(kernel="linear").fit(stamped, y), stamped),
        oracle.scores(machine(kernel="linear").fit(X, y), X),
        atol=1e-3,
    )


@pytest.mark.parametrize("scale", [1e-100, 1e-20, 1e20, 1e100])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_gamma_scale_undoes_any_scale(scale, kernel):
    X, y = blobs(rows=150)
    np.testing.assert_allclose(
        SVC(kernel=kernel, tol=1e-7).fit(X * scale, y).decision_function(X * scale),
        SVC(kernel=kernel, tol=1e-7).fit(X, y).decision_function(X),
        atol=1e-4,
    )


@pytest.mark.parametrize("first", [0.5, 1e4, 1e12])
@pytest.mark.parametrize("weight", [1, 1e-20])
def test_gamma_scale_keeps_its_digits_whatever_the_first_value(first, weight):
    X, y = blobs(rows=400)
    X[0, 0], weights = first, np.r_[weight, np.ones(len(y) - 1)]
    mean = np.average(X.mean(axis=1), weights=weights)
    variance = np.average(((X - mean) ** 2).mean(axis=1), weights=weights)
    gammas = {SVC().fit(form(X), y, weights).gamma_ for form in (np.asarray, sp.csr_array)}
    assert list(gammas) == [pytest.approx(1 / (X.shape[1] * variance), rel=1e-13, abs=0)]


@pytest.mark.parametrize("machine", [SVR, NuSVR])
def test_a_shift_of_y_moves_only_the_intercept(machine):
    X, y = blobs(rows=150)
    y = targets_for(machine, y)
    shifted = machine(tol=1e-6).fit(X, y + 1e9).predict(X)
    np.testing.assert_allclose(shifted - 1e9, machine(tol=1e-6).fit(X, y).predict(X), atol=1e-4)


def test_clusters_far_apart_are_each_solved():
    X, y = blobs(rows=150)
    X[::2] += 1e9
    oracle.assert_optimal(SVC(gamma=0.5).fit(X, y), X, y)


def test_row_order_and_a_swap_of_labels():
    X, y = blobs(rows=150)
    order = np.random.default_rng(0).permutation(300)
    swapped = SVC(tol=1e-8).fit(X[order], 1 - y[order]).decision_function(X)
    np.testing.assert_allclose(-swapped, SVC(tol=1e-8).fit(X, y).decision_function(X), atol=1e-6)


def test_an_unscaled_linear_kernel_is_solved_in_few_steps():
    X, y = blobs()
    model = SVC(kernel="linear").fit(X * 1000, y)
    oracle.assert_optimal(model, X * 1000, y)
    assert model.n_iter_[0] < 20_000


def test_huge_kernel_values_are_solved_at_once():
    X = [[3, 1.2e5], [4, 1.2e5]]
    model = SVC(kernel="poly", degree=2, gamma=0.5).fit(X, [0, 1])
    np.testing.assert_allclose(model.decision_function(X), [-1, 1], atol=1e-3)
    assert model.n_iter_[0] == 1


@pytest.mark.parametrize("size", [1.2e7, 1.2e9, 1.2e20])
def test_kernel_values_beyond_float64s_resolution_are_named(size):
    with pytest.warns(ConvergenceWarning, match=r"kernel values reach 5e\+\d\d.*Scale"):
        model = SVC(kernel="poly", degree=2, gamma=0.5).fit([[3, size], [4, size]], [0, 1])
    assert model.n_iter_[0] < 10_000


@pytest.mark.parametrize("params", [{"kernel": "linear"}, {"kernel": "poly", "gamma": 1}])
def test_kernel_values_beyond_float64s_range_are_refused(params):
    X, y = blobs()
    X[0, 0] = 3e120
    with pytest.raises(ValueError, match="scale"):
        SVC(**params).fit(X, y)


@pytest.mark.parametrize("machine", MACHINES)
def test_a_tol_below_rounding_ends_with_a_warning(machine):
    X, y = blobs(rows=150)
    with pytest.warns(ConvergenceWarning, match="raise tol"):
        machine(tol=1e-300).fit(X, targets_for(machine, y))


@pytest.mark.parametrize("machine", MACHINES)
def test_identical_rows_give_a_finite_constant(machine):
    X, y = np.full((30, 2), 0.1), np.arange(30) % 2
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*no margin")
        model = machine().fit(X, targets_for(machine, y))
    assert model.gamma_ == 1
    assert np.ptp(oracle.scores(model, X)) == 0
