"""Few rows of very many features, whose kernel values come from slices of the columns."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from tests.support import oracle
from tests.support.samples import MACHINES, NATIVE_KERNELS, targets_for
from tests.support.strategies import SEMIDEFINITE, seeds
from widemargin import SVC, SVR, PathSearchCV


def subjects(rows=30, features=4100, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return rng.random((rows, features)) + 0.1 * rng.random((classes, features))[y], y


@given(
    seed=seeds,
    machine=st.sampled_from(MACHINES),
    kernel=st.sampled_from(SEMIDEFINITE),
    rows=st.integers(12, 36),
    features=st.sampled_from([4095, 4096, 4097, 4351, 4352]),  # a slice has 256
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_fit_is_optimal_and_the_same_in_any_form(isa, seed, machine, kernel, rows, features, dtype):
    X, y = subjects(rows, features, 3, seed)
    X, y = X.astype(dtype), targets_for(machine, y)
    weights = np.random.default_rng(seed).uniform(1, 1.5, rows)
    weights[rows // 2] = 0
    model = machine(kernel=kernel, n_jobs=1).fit(X, y, sample_weight=weights)
    oracle.assert_optimal(model, X.astype(np.float64), y, weights)
    for form in np.asfortranarray, sp.csr_array:
        other = machine(kernel=kernel, n_jobs=3).fit(form(X), y, sample_weight=weights)
        oracle.assert_identical(model, other)
        assert_array_equal(oracle.dense(other.support_vectors_), X[model.support_])


@pytest.mark.parametrize("kernel", NATIVE_KERNELS)
@pytest.mark.parametrize("order", ["C", "F"])
def test_x_is_not_copied(kernel, order):
    """NumPy reports its arrays to tracemalloc. The support vectors are the model's own."""
    X, y = subjects(60, 10_000)
    X, model = np.asarray(X, order=order), SVC(kernel=kernel)
    tracemalloc.start()
    try:
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < model.support_vectors_.nbytes + X.nbytes / 2


def with_timestamps(X):
    X[:, 300] = 1.7e9 + 1e5 * np.random.default_rng(1).permutation(len(X))


def with_offset(X):
    X += 1e5


def with_repeats(X):
    X[15:] = X[:15]


@pytest.mark.parametrize("change", [with_timestamps, with_offset, with_repeats])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_raw_columns_give_the_same_model_in_fortran_order(kernel, change):
    X, y = subjects(classes=3)
    change(X)
    model = SVC(kernel=kernel, probability=True, random_state=0)
    by_rows, by_columns = clone(model).fit(X, y), model.fit(np.asfortranarray(X), y)
    assert set(by_columns.report_.status) == {"optimal"}
    oracle.assert_identical(by_rows, by_columns)
    assert_array_equal(by_rows.predict_proba(X), by_columns.predict_proba(X))


def test_an_offset_moves_only_the_intercept():
    X, y = subjects()
    plain = SVR(kernel="linear", tol=1e-8).fit(X, y)
    moved = SVR(kernel="linear", tol=1e-8).fit(np.asfortranarray(X + 100), y)
    assert_allclose(moved.predict(X + 100), plain.predict(X), atol=1e-6)


def test_a_cap_and_a_search_take_fortran_order():
    X, y = subjects()
    columns = np.asfortranarray(X)
    oracle.assert_identical(SVC(max_support=8).fit(X, y), SVC(max_support=8).fit(columns, y))
    grid = {"kernel": ["linear", "poly", "rbf", "laplacian"], "C": [0.1, 10]}
    ours, plain = (
        search(SVR(tol=1e-8), grid, cv=3).fit(rows, y).cv_results_["mean_test_score"]
        for search, rows in [(PathSearchCV, columns), (GridSearchCV, X)]
    )
    assert_allclose(ours, plain, atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_resumes_in_another_memory_order():
    X, y = subjects(300, 4096)
    same, mixed = (SVC(C=1e3, warm_start=True, max_time=1e-9) for _ in range(2))
    for rows in X, np.asfortranarray(X), X:
        oracle.assert_identical(same.fit(X, y), mixed.fit(rows, y))
    assert same.fit_status_ == 1


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_is_named_even_in_a_row_without_weight(value):
    X, y = subjects()
    X[0, -1] = value
    with pytest.raises(ValueError, match=r"Input X contains (NaN|infinity)"):
        SVC().fit(np.asfortranarray(X), y, sample_weight=np.arange(len(y)))
