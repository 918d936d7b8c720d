"""What nu promises."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from tests.support import oracle
from tests.support.samples import blobs
from widemargin import NuSVC, NuSVR, OneClassSVM


@pytest.mark.parametrize("machine", [NuSVC, NuSVR, OneClassSVM])
@pytest.mark.parametrize("weights", [None, np.tile([0.1, 0.7], 20)])
def test_nu_of_one_gives_a_finite_model(machine, weights):
    X, y = blobs()
    y = None if machine is OneClassSVM else y
    model = machine(nu=1).fit(X, y, sample_weight=weights)
    oracle.assert_optimal(model, X, y, weights)
    assert np.isfinite(oracle.scores(model, X)).all()


def test_an_infeasible_nu_is_refused_with_one_that_works():
    X, y = blobs(3)
    X, y = X[13:], y[13:]
    with pytest.raises(ValueError, match="infeasible") as caught:
        NuSVC(nu=0.6).fit(X, y)
    largest = float(re.search(r"largest feasible nu is ([\d.]+)", str(caught.value))[1])
    assert largest == pytest.approx(14 / 27, abs=1e-6)
    oracle.assert_optimal(NuSVC(nu=largest).fit(X, y), X, y)


@pytest.mark.parametrize("nu", [1e-4, 0.01, 0.1, 0.5])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian"])
@pytest.mark.parametrize("rows", [200, 2000])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_at_most_a_share_nu_are_outliers(nu, kernel, rows, form):
    X = np.random.default_rng(0).normal(size=(rows, 3)) + 4
    model = OneClassSVM(nu=nu, kernel=kernel).fit(form(X))
    assert (model.predict(X) < 0).mean() <= nu <= len(model.support_) / rows
    assert (model.predict(X) < 0).mean() >= nu - 0.15


def test_one_class_with_tiny_weights_is_the_same_region():
    X = np.random.default_rng(0).normal(size=(300, 3))
    plain = OneClassSVM(nu=0.2, tol=1e-6).fit(X)
    light = OneClassSVM(nu=0.2, tol=1e-6).fit(X, sample_weight=np.full(300, 1e-9))
    np.testing.assert_allclose(
        light.decision_function(X) * 1e9, plain.decision_function(X), atol=1e-3
    )


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("nu", [1e-5, 1e-14, 1e-100])
def test_a_tiny_nu_still_has_its_sum(nu, warm):
    X, y = blobs()
    model, regressor = (
        machine(warm_start=warm).fit(X, y).set_params(nu=nu).fit(X, y)
        for machine in (OneClassSVM, NuSVR)
    )
    assert model.dual_coef_.sum() / nu == pytest.approx(len(X))
    assert model.predict([X[0], [99, 99, 99]]).tolist() == [1, -1]
    assert np.abs(regressor.dual_coef_).sum() / nu == pytest.approx(len(X))


def test_a_box_that_dwarfs_the_sum_takes_its_part_of_the_start():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(6000, 2)), rng.normal(size=6000), np.ones(6000)
    y[0], weights[0] = 2, 1e14
    coefficients = NuSVR(nu=4e-11, gamma=0.1).fit(X, y, weights).dual_coef_
    assert (coefficients.sum(), np.abs(coefficients).sum()) == pytest.approx((0, 4000), abs=1e-3)


def alternating(seed):
    return np.random.default_rng(seed).uniform(size=(200, 2)), np.arange(200) % 2


def test_no_margin_is_said():
    with pytest.warns(ConvergenceWarning, match="no margin.*Raise nu"):
        model = NuSVC(nu=0.15, gamma=0.4).fit(*alternating(0))
    assert model.report_.status[0] == "no_margin"
    assert np.isfinite(model.decision_function(alternating(1)[0])).all()


def test_a_thin_margin_does_not_depend_on_the_order_of_rows():
    X, y = alternating(0)
    order = np.random.default_rng(1).permutation(200)
    model = NuSVC(nu=0.5, gamma=10).fit(X, y)
    assert model.margin_[0] < 1e-2
    oracle.assert_optimal(model, X, y)
    shuffled = NuSVC(nu=0.5, gamma=10).fit(X[order], y[order])
    np.testing.assert_allclose(shuffled.decision_function(X), model.decision_function(X), atol=0.02)
