"""Fits on the device against the NumPy reference."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from tests.kernel.test_solver import assert_optimal_and_predictive, fit_with_margin
from tests.support import capped_reference, oracle
from tests.support.samples import MACHINES, NATIVE_KERNELS, blobs, targets_for
from tests.support.strategies import SEMIDEFINITE, cases
from widemargin import SVC, SVR, OneClassSVM

# Tiles take 16 to 256 rows a side.
EDGES = (16, 32, 64, 128, 256)


@st.composite
def device_cases(draw, machine):
    """Each round is a few launches, so a small C and roomy working sets keep the rounds few."""
    case = draw(cases(machine, NATIVE_KERNELS, EDGES))
    case.overrides = case.overrides._replace(working_set=draw(st.sampled_from([0, 64, 96])))
    if hasattr(case.model, "C"):
        case.model.C = min(case.model.C, 1.0)
    case.model.device = "cuda"
    return case


@pytest.mark.parametrize("machine", MACHINES)
@given(data=st.data())
def test_fit_is_feasible_and_within_tol(machine, data):
    case = data.draw(device_cases(machine))
    assert_optimal_and_predictive(fit_with_margin(case), case)


@given(data=st.data())
def test_threads_and_sparsity_change_no_bit(data):
    case = data.draw(device_cases(SVC))
    oracle.assert_identical(case.fit(n_jobs=1), case.fit(sp.csr_array(case.X), n_jobs=3))


@given(
    machine=st.sampled_from([SVC, SVR, OneClassSVM]),
    kernel=st.sampled_from(SEMIDEFINITE),
    rows=st.sampled_from([16, 33, 65]),
    cap=st.integers(4, 20),
    seed=st.integers(0, 1000),
)
def test_a_capped_model_is_optimal_over_its_span(machine, kernel, rows, cap, seed):
    X, y = blobs(2, rows, 3, seed)
    X, y, weights = np.abs(X), targets_for(machine, y), (np.arange(len(y)) + seed) % 4
    model = machine(kernel=kernel, max_support=cap, device="cuda").fit(X, y, weights)
    capped_reference.assert_optimal(model, X, y, weights)
