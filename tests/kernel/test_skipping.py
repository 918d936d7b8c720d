"""Narrow kernels, under which far tiles are skipped."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from tests.support import hooks, oracle, reference
from tests.support.samples import MACHINES, targets_for
from tests.support.strategies import around, seeds
from widemargin import SVC, SVR, NuSVC
from widemargin._kernel.settings import Overrides

DECAYING = ["rbf", "laplacian"]


def towns(rows, count, seed=0):
    """Three measurements and an indicator of the town, which sets the towns far apart."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(rows, 3)), 9 * np.eye(count)[rng.integers(count, size=rows)]]
    return X, (np.sin(3 * X[:, 0]) + rng.normal(size=rows) > 0).astype(int)


@pytest.mark.parametrize("machine", MACHINES)
@given(
    seed=seeds,
    rows=around(32, 96, 512, 544),  # leaves have 32 rows, and regions 512
    count=st.integers(1, 6),
    kernel=st.sampled_from(DECAYING),
    gamma=st.sampled_from([1, 8, 100]),
    tol=st.sampled_from([1e-3, 1e-8]),
    float32=st.booleans(),
)
def test_fit_is_optimal_on_any_threads(
    machine, isa, seed, rows, count, kernel, gamma, tol, float32
):
    X, y = towns(rows, count, seed)
    y = targets_for(machine, y)
    extra = {"class_weight": "balanced"} if machine is NuSVC else {}
    overrides = Overrides(working_set=64, float32=float32, skipping=True)
    one, many = (
        hooks.fit(
            machine(kernel=kernel, gamma=gamma, tol=tol, n_jobs=n, **extra),
            X,
            y,
            overrides=overrides,
        )
        for n in (1, 3)
    )
    oracle.assert_optimal(one, X, y)
    oracle.assert_identical(one, many)


@pytest.mark.parametrize("machine", MACHINES)
def test_far_apart_blocks_are_solved_side_by_side(machine, counters):
    X, y = towns(600, 6)
    y = targets_for(machine, y)
    overrides = Overrides(working_set=32, skipping=True)
    one, many = (hooks.fit(machine(gamma=2, n_jobs=n), X, y, overrides=overrides) for n in (1, 3))
    assert counters["blocks"] > 1.5 * counters["rounds"]
    oracle.assert_optimal(one, X, y)
    oracle.assert_identical(one, many)


def test_blocks_side_by_side_share_max_iter():
    X, y = towns(600, 6)
    overrides = Overrides(working_set=32, skipping=True)
    with pytest.warns(ConvergenceWarning):
        model = hooks.fit(SVC(gamma=2, max_iter=701), X, y, overrides=overrides)
    assert model.n_iter_ == [701]


@pytest.mark.parametrize("kernel", DECAYING)
def test_a_large_fit_is_optimal_with_outliers_and_in_sparse_form(kernel):
    X, y = towns(4200, 12)
    X[:3, 0] = 1e4, -1e3, 300
    model = SVC(kernel=kernel, gamma=3).fit(X, y)
    oracle.assert_optimal(model, X, y)
    oracle.assert_identical(model, SVC(kernel=kernel, gamma=3, n_jobs=3).fit(sp.csr_array(X), y))


@pytest.mark.parametrize("kernel", DECAYING)
@pytest.mark.parametrize("classes", [0, 3])
def test_prediction_is_exact_and_the_same_in_any_batch(kernel, classes, isa):
    X, _ = towns(6000, 12)
    y = np.arange(len(X)) % 3
    model = (SVC if classes else SVR)(kernel=kernel, gamma=5).fit(
        X, y + (0 if classes else X[:, 0])
    )
    queries = np.r_[towns(150, 12, seed=1)[0], X[:50], np.full((1, X.shape[1]), 1e200)]
    scores = oracle.scores(model, queries)
    K = reference.kernel(kernel, queries[:-1], model.support_vectors_, 5, 0, 0)
    # Of three classes, the first pair takes its coefficients from the first row of dual_coef_.
    used = slice(model.n_support_[:2].sum())
    expected = K[:, used] @ model.dual_coef_[0, used] + model.intercept_[0]
    np.testing.assert_allclose(scores[:-1, 0], expected, rtol=0, atol=1e-11)
    np.testing.assert_array_equal(scores[-1], model.intercept_)
    np.testing.assert_array_equal(oracle.scores(model, queries[::-1])[::-1], scores)
    np.testing.assert_array_equal(oracle.scores(model, queries[7:8]), scores[7:8])


def test_a_column_of_row_numbers_takes_few_steps():
    X, y = np.arange(30_000.0)[:, None], np.random.default_rng(0).random(30_000) < 0.5
    assert SVC(gamma=3.6e-4).fit(X, y).n_iter_[0] < 3 * len(X)
