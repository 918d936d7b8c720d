"""Hard margins, and the geometry of any margin."""

import re
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.optimize import linprog

from tests.support import hooks, oracle, reference
from tests.support.samples import CLASSIFIERS, blobs, noise
from tests.support.strategies import around, overrides, seeds
from widemargin import SVC, SVR, NotSeparableError


def test_worked_case():
    X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
    model = SVC(kernel="linear", C=np.inf).fit(X, y)
    np.testing.assert_allclose(model.coef_, [[0.5, 0.5]])
    np.testing.assert_allclose(model.intercept_, [-2])
    np.testing.assert_allclose(model.margin_, [np.sqrt(2)])
    assert sorted(model.support_) == [0, 2]
    np.testing.assert_allclose(model.functional_margin(X, y), [1, 1.5, 1])
    np.testing.assert_allclose(model.geometric_margin(X, y), np.sqrt(2) * np.array([1, 1.5, 1]))
    np.testing.assert_allclose(model.slack([[2, 2], [0, 0], [9, 9]], [1, 1, 1]), [1, 3, 0])


@given(
    seed=seeds,
    rows=around(4, 32, 128, 200),
    features=st.integers(1, 12),
    shift=st.sampled_from([0, 2, 4, 7]),
    scale=st.sampled_from([1e-6, 1, 1e6]),
    override=overrides,
)
def test_hard_margin_is_found_exactly_when_a_linear_program_finds_one(
    seed, rows, features, shift, scale, override
):
    y = np.where(np.arange(rows) % 2, 1.0, -1.0)
    X = np.random.default_rng(seed).normal(size=(rows, features))
    X[:, 0] += shift * y / 2
    constraints = -y[:, None] * np.c_[X, np.ones(rows)]
    program = linprog(np.zeros(features + 1), constraints, -np.ones(rows), bounds=(None, None))
    model = SVC(kernel="linear", C=np.inf, tol=1e-6)
    fit = partial(hooks.fit, model, X * scale, y, overrides=override)
    if not program.success:
        with pytest.raises(NotSeparableError):
            fit()
        return
    (solved,) = oracle.assert_optimal(fit(), X * scale, y)
    theirs = reference.smo(reference.c_svc(X @ X.T, y, np.ones(rows), np.inf), 1e-6, 3000)
    assume(theirs is not None)
    assert model.margin_[0] == pytest.approx(scale / np.sqrt(theirs.sum()), rel=1e-4)
    assert solved.multipliers.sum() == pytest.approx(model.margin_[0] ** -2, rel=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_rich_kernel_separates_noise(kernel, form):
    X, y = noise(250)
    model = SVC(kernel=kernel, C=np.inf, coef0=1).fit(form(X), y)
    oracle.assert_optimal(model, X, y)
    assert model.geometric_margin(X, y).min() == pytest.approx(model.margin_[0], rel=1e-3)


@pytest.mark.parametrize("gap", [1e-2, 1e-5])
def test_a_thin_margin_is_found(gap):
    X = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    X[:4] = [[0, 1], [0, -1], [0, 0.9], [0, -0.9]]
    y = np.r_[1, 1, -1, -1, np.sign(X[4:, 0])]
    X[:, 0] += gap * y
    model = SVC(kernel="linear", C=np.inf).fit(X, y)
    assert model.margin_[0] == pytest.approx(gap, rel=2e-3)


@pytest.mark.parametrize(
    ("X", "y", "params"),
    [
        ([[0], [1], [2], [3]], [0, 1, 0, 1], {"kernel": "linear"}),
        ([[0], [0], [2], [3]], [0, 1, 0, 1], {"kernel": "rbf"}),
        ([[1], [1]], [0, 1], {"kernel": "linear"}),
        ([[1], [1]], [0, 1], {"kernel": "rbf"}),
        (*noise(5000), {"kernel": "linear"}),
        (*noise(2000, 2), {"kernel": "poly", "coef0": 1}),
        (*noise(1000, 1), {"kernel": "rbf"}),
        (*noise(300), {"kernel": "sigmoid"}),
    ],
)
def test_inseparable_data_is_refused_with_a_bound(X, y, params):
    with pytest.raises(NotSeparableError, match=r"Classes 0 and 1.*finite C.*kernel") as caught:
        SVC(C=np.inf, **params).fit(X, y)
    assert float(re.search(r"at most (\S+)\. ", str(caught.value))[1]) < 1e-4


def test_the_error_names_the_inseparable_pair():
    X = [[-9], [0], [1], [2], [3]]
    with pytest.raises(ValueError, match="Classes b and c "):
        SVC(kernel="linear", C=np.inf).fit(X, list("abcbc"))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_infinite_c_regression_fits_every_row_or_raises(kernel):
    X = np.linspace(0, 3, 300)[:, None]
    y = 2 * X[:, 0] + np.random.default_rng(0).uniform(-0.09, 0.09, 300)
    model = SVR(kernel=kernel, C=np.inf).fit(X, y)
    assert np.abs(model.predict(X) - y).max() <= 0.1 + model.tol
    with pytest.raises(ValueError, match="finite C"):
        model.set_params(epsilon=0.01).fit(X, y)


@pytest.mark.parametrize("machine", CLASSIFIERS)
@pytest.mark.parametrize("kernel", ["linear", "rbf", lambda A, B: (A @ B.T + 1) ** 2])
def test_margins_of_several_classes(machine, kernel):
    X, y = blobs(4, 110)
    model = machine(kernel=kernel).fit(X, y)
    values = oracle.scores(model, X)
    functional, geometric = np.full((2, len(y)), np.inf)
    for pair, solved in enumerate(oracle.problems(model, X, y)):
        c = solved.scale * solved.dual.coefficients(solved.multipliers)
        norm = np.sqrt(c @ solved.dual.K @ c)
        assert model.margin_[pair] == pytest.approx(1 / norm, rel=1e-8)
        signed = solved.dual.y * values[solved.rows, pair]
        functional[solved.rows] = np.minimum(functional[solved.rows], signed)
        geometric[solved.rows] = np.minimum(geometric[solved.rows], signed / norm)
    np.testing.assert_allclose(model.functional_margin(X, y), functional)
    np.testing.assert_allclose(model.geometric_margin(X, y), geometric)
    np.testing.assert_allclose(model.slack(X, y), np.maximum(1 - functional, 0))


def test_an_indefinite_kernel_may_give_no_margin():
    X, y = blobs()
    assert np.isnan(SVC(kernel="precomputed").fit(-X @ X.T, y).margin_).all()


def test_margins_refuse_unknown_labels_and_wrong_lengths():
    X, y = blobs()
    model = SVC().fit(X, y)
    with pytest.raises(ValueError, match="label 2"):
        model.slack(X, y + 1)
    with pytest.raises(ValueError, match="inconsistent"):
        model.slack(X, y[1:])
