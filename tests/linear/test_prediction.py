"""Decision values of linear models, in every layout of the rows and the weights."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

from widemargin import LinearSVC

LAYOUTS = [np.ascontiguousarray, np.asfortranarray, sp.csr_array]


def model_with(coef):
    model = LinearSVC(n_jobs=2)
    model.coef_, model.intercept_ = coef, np.arange(coef.shape[0]) / 7
    return model


def half_zero(*shape):
    rng = np.random.default_rng(shape)
    return (rng.normal(size=shape) * (rng.random(shape) < 0.5)).astype(np.float32).astype(float)


@pytest.mark.parametrize("functions", [1, 3, 8, 9, 17, 25, 50])
@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (530, 35), (2, 900)])
def test_no_bit_depends_on_the_layout_or_the_batch(functions, shape, isa):
    X, coef = half_zero(*shape) * 3, half_zero(functions, shape[1]) / 3
    X = X.astype(np.float32)
    expected = model_with(coef).decision_function(X)
    exact = X.astype(float) @ coef.T + np.arange(functions) / 7
    np.testing.assert_allclose(expected, exact.reshape(expected.shape), atol=1e-12)
    for store in LAYOUTS:
        model = model_with(store(coef))
        for layout in LAYOUTS:
            for rows in (layout(X), layout(X.astype(float))):
                np.testing.assert_array_equal(model.decision_function(rows), expected)
            np.testing.assert_array_equal(model.decision_function(layout(X[-1:])), expected[-1:])


def test_a_hugely_wide_sparse_model_takes_no_dense_copy():
    width = 2**31 - 1
    coef = sp.csr_array(([2.0, 3.0, 5.0], [4, width - 1, 9], [0, 2, 3]), (2, width))
    X = sp.csr_array(([1.0, 10.0, 100.0], [7, 9, width - 1], [0, 3]), (1, width))
    np.testing.assert_allclose(model_with(coef).decision_function(X), [[300, 50 + 1 / 7]])


@pytest.mark.parametrize("store", LAYOUTS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_bad_value_is_named_though_its_weights_are_zero(store, layout, value, message):
    X, coef = half_zero(600, 40), half_zero(3, 40)
    X[-1, 7], coef[:, 7] = value, 0
    for rows in (X, X[-1:]):
        with pytest.raises(ValueError, match=f"Input X contains {message}"):
            model_with(store(coef)).decision_function(layout(rows))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_overflow_is_named(layout):
    with pytest.raises(ValueError, match="decision values overflow"):
        model_with(np.full((2, 3), 1e200)).decision_function(layout(np.full((2, 3), 1e200)))


@pytest.mark.parametrize(
    ("part", "value"), [("indices", 40), ("indices", -1), ("indptr", 10**6), ("indptr", -5)]
)
def test_corrupt_sparse_rows_are_refused(part, value):
    X = sp.csr_array(half_zero(30, 40))
    getattr(X, part)[3] = value
    with pytest.raises(ValueError, match=r"ind(ex|ices|ptr)"):
        model_with(half_zero(3, 40)).decision_function(X)


def test_unsorted_and_repeated_entries_add_up():
    X = sp.csr_array(([1.0, 2.0, 4.0], np.int32([2, 0, 2]), np.int32([0, 3])), (1, 3))
    assert model_with(np.array([[1.0, 10, 100]])).decision_function(X) == [502]


def test_an_edit_in_place_takes_effect():
    X = half_zero(30, 4)
    model = LinearSVC().fit(X, np.arange(30) % 3)
    before = model.decision_function(X)
    model.coef_[1] += 1
    np.testing.assert_allclose(model.decision_function(X)[:, 1], before[:, 1] + X.sum(axis=1))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_are_read_in_place(layout):
    X, model = half_zero(2000, 500), model_with(half_zero(3, 500))
    rows = layout(X)
    tracemalloc.start()
    model.decision_function(rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.nbytes / 20
