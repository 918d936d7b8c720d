"""Data with few, evenly spaced values, whose dot products are computed in integers."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from tests.support import oracle
from tests.support.strategies import seeds
from widemargin import SVC, SVR

CODINGS = {
    "bytes": lambda X: X,
    "fractions": lambda X: X / 255,
    "float32": lambda X: (X / 255).astype(np.float32),
    "signed": lambda X: X / 127.5 - 1,
    "indicators": lambda X: (X > 128) * 1.0,
}


def images(rows, features, seed=0):
    rng = np.random.default_rng(seed)
    causes = rng.normal(size=(rows, 4))
    X = np.clip(np.round(128 + 40 * causes @ rng.normal(size=(4, features))), 0, 255)
    return X, (causes[:, 0] * causes[:, 1] > 0).astype(int)


@pytest.mark.parametrize("coding", CODINGS)
@given(
    seed=seeds,
    rows=st.integers(256, 300),
    features=st.sampled_from([61, 62, 63, 64, 450]),  # a word has four; the widest is cached
    kernel=st.sampled_from(["rbf", "poly"]),
    machine=st.sampled_from([SVC, SVR]),
)
def test_fit_is_optimal_on_any_threads(coding, isa, seed, rows, features, kernel, machine):
    X, y = images(rows, features, seed)
    X = CODINGS[coding](X)
    model = machine(kernel=kernel, n_jobs=1).fit(X, y)
    oracle.assert_optimal(model, X, y)
    oracle.assert_identical(model, machine(kernel=kernel, n_jobs=3, cache_size=0.01).fit(X, y))


@pytest.mark.parametrize("stray", [None, 100.5, 256, -1, 1e7])
def test_float32_values_are_right_with_or_without_a_stray_one(stray, isa, counters):
    """Were they wrong, the recheck would find errors everywhere, and repair them in float64."""
    X, y = images(400, 100)
    if stray is not None:
        X[201, :50] = stray
    model = SVC(gamma=1e-6).fit(X, y)
    assert counters["float32_rounds"] == counters["rounds"] or stray == 1e7
    oracle.assert_optimal(model, X, y)
    oracle.assert_identical(model, SVC(gamma=1e-6).fit(sp.csr_array(X), y))
