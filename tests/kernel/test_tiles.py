"""Kernel values, for every tail length, through a model whose coefficients pick them out."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from tests.support import reference
from tests.support.samples import NATIVE_KERNELS, documents
from tests.support.strategies import TILE_EDGES, around, seeds
from widemargin import _core
from widemargin._common.context import Context
from widemargin._kernel.kernels import Kernel


def values(kernel, queries, vectors, coefficients=None):
    if coefficients is None:
        coefficients = np.eye(vectors.shape[0])
    run, zeros = Context.start(1), np.zeros(len(coefficients))
    predictor = _core.Predictor(kernel, vectors, sp.csr_array(coefficients), zeros, run)
    return predictor.evaluate(queries, _core.Readout(_core.ReadoutKind.scores, len(zeros)), run)


@pytest.mark.parametrize("name", NATIVE_KERNELS)
@given(
    seed=seeds,
    shape=st.tuples(around(2, *TILE_EDGES), around(2, *TILE_EDGES), around(2, 8, 16, 64)),
    density=st.sampled_from([1.0, 0.1]),
    degree=st.integers(0, 7),
)
def test_values_and_sums(name, isa, seed, shape, density, degree):
    rng = np.random.default_rng(seed)
    A, B = (
        rng.normal(size=(n, shape[2])) * (rng.random((n, shape[2])) < density) for n in shape[:2]
    )
    A, B = (abs(A), abs(B)) if name == "chi2" else (A, B)
    kernel = Kernel(name, 1 / shape[2], 0.5, degree)
    expected = reference.kernel(name, A, B, kernel.gamma, kernel.coef0, degree)
    np.testing.assert_allclose(values(kernel, A, B), expected, rtol=1e-12, atol=1e-13)
    weights = rng.normal(size=(1, len(B)))
    rounding = 1e-13 * (1 + np.abs(expected).sum(axis=1).max())
    np.testing.assert_allclose(values(kernel, A, B, weights), expected @ weights.T, atol=rounding)


@pytest.mark.parametrize("name", NATIVE_KERNELS)
def test_wide_sparse_values(name, isa):
    A, B = documents(37, seed=1)[0], documents(70)[0]
    expected = reference.kernel(name, A.toarray(), B.toarray(), 0.1, 0.5, 3)
    for queries in (A, A.toarray()):
        found = values(Kernel(name, 0.1, 0.5, 3), queries, B)
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14)


def test_exp_is_accurate_down_to_underflow(isa):
    x = np.linspace(0, 800, 4001)[:, None]
    found = values(Kernel("laplacian", 1.0), x, np.zeros((1, 1)))
    np.testing.assert_allclose(found, np.exp(-x), rtol=2e-13, atol=1e-307)
    assert (found[0, 0], found[-1, 0]) == (1, 0)


def test_tanh_is_accurate_near_zero_and_far_out(isa):
    x = np.concatenate([-np.logspace(-12, 5, 300), np.logspace(-12, 5, 300)])[:, None]
    found = values(Kernel("sigmoid", 1.0), x, np.ones((1, 1)))
    np.testing.assert_allclose(found, np.tanh(x), rtol=1e-14)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("name", ["rbf", "laplacian", "chi2"])
def test_near_rows_far_from_the_rest_keep_their_distance(name, form):
    X = documents(60)[0].toarray()
    X[:2] = X[0]
    X[:2, -1] = 1e9, 1e9 + 1
    found = values(Kernel(name, 0.5), form(X), form(X))
    np.testing.assert_allclose(found, reference.kernel(name, X, X, 0.5), atol=1e-12)


def test_the_callers_floating_point_mode_is_restored(isa):
    values(Kernel("rbf", 1.0), np.ones((3, 2)), np.ones((3, 2)))
    assert np.float64(1e-300) * np.float64(1e-10) > 0
