"""Equal rows are solved as one, and the model still speaks of the caller's rows."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support import oracle, strategies
from tests.support.samples import MACHINES, blobs, targets_for
from widemargin import SVC, NuSVC, OneClassSVM

each_machine = pytest.mark.parametrize("machine", MACHINES)


def repeated(machine, copies=6):
    """Distinct rows with their targets, and the row that each of the copies repeats."""
    X, y = blobs(3, 30)
    X[::2, 1] = 0
    origin = np.random.default_rng(0).integers(len(X), size=copies * len(X))
    return X, targets_for(machine, y), np.concatenate([np.arange(len(X)), origin])


@each_machine
@pytest.mark.filterwarnings("ignore:.*no margin")
@given(data=st.data())
def test_a_fit_to_repeated_rows_is_optimal(machine, data):
    case = data.draw(strategies.cases(machine, edges=strategies.TILE_EDGES))
    rng, count = np.random.default_rng(data.draw(strategies.seeds)), len(case.X)
    rows = np.append(np.arange(count), rng.integers(count, size=2 * count))
    weights = None if case.weights is None else np.append(case.weights, rng.random(2 * count))
    case = replace(
        case, X=case.X[rows], y=None if case.y is None else case.y[rows], weights=weights
    )
    model = case.fit()
    assume("no_margin" not in model.report_.status)
    oracle.assert_optimal(model, case.X, case.y, case.weights)


@each_machine
def test_repeated_rows_take_the_steps_of_weighted_ones(machine):
    X, y, origin = repeated(machine)
    weighted = machine(gamma=0.3, tol=1e-8).fit(X, y, np.bincount(origin))
    model = machine(gamma=0.3, tol=1e-8).fit(X[origin], None if y is None else y[origin])
    np.testing.assert_allclose(model.n_iter_, weighted.n_iter_, rtol=0.3)
    np.testing.assert_allclose(oracle.scores(model, X), oracle.scores(weighted, X), atol=1e-6)
    np.testing.assert_array_equal(model.support_vectors_, X[origin][model.support_])


def test_copies_reach_their_bounds_one_after_the_other():
    X, y, origin = repeated(SVC)
    X, y, weights = X[origin], y[origin] > 0, np.random.default_rng(0).uniform(0.1, 1, len(origin))
    model = SVC(C=0.7).fit(X, y, weights)
    sizes, bounds = np.abs(model.dual_coef_[0]), 0.7 * weights[model.support_]
    assert (sizes <= bounds).all()
    assert np.bincount(origin[model.support_][sizes < bounds]).max() == 1
    assert abs(model.dual_coef_.sum()) < 1e-12


@each_machine
def test_threads_sparse_rows_and_the_sign_of_zero_change_no_bit(machine):
    X, y, origin = repeated(machine, 60)
    X, y = X[origin], None if y is None else y[origin]
    model = machine(n_jobs=1).fit(X, y)
    oracle.assert_identical(model, machine(n_jobs=3).fit(X, y))
    oracle.assert_identical(model, machine().fit(sp.csr_array(X), y))
    X[1::2][X[1::2] == 0] = -0.0
    oracle.assert_identical(model, machine().fit(X, y))


@each_machine
def test_a_warm_start_on_repeated_rows_has_nothing_to_do(machine):
    X, y, origin = repeated(machine)
    X, y = X[origin], None if y is None else y[origin]
    model = machine(warm_start=True, tol=1e-5).fit(X, y)
    assert not np.any(model.set_params(tol=1e-3).fit(X, y).n_iter_)


@pytest.mark.parametrize("machine", [SVC, NuSVC])
def test_folds_hold_out_rows_and_not_their_copies(machine):
    X, y, origin = repeated(machine)
    X, y = X[origin], y[origin]
    apart = X + 1e-12 * np.random.default_rng(0).normal(size=X.shape)
    merged, plain = (
        machine(probability=True, random_state=0, tol=1e-8).fit(rows, y) for rows in (X, apart)
    )
    np.testing.assert_allclose(merged.predict_proba(X), plain.predict_proba(X), atol=1e-5)


def test_threads_find_the_same_repeats_among_many_rows():
    X = np.random.default_rng(0).integers(12, size=(30_000, 2)).astype(float)
    one, many = (OneClassSVM(nu=0.1, n_jobs=n).fit(X) for n in (1, 3))
    oracle.assert_identical(one, many)
    distinct, counts = np.unique(X, axis=0, return_counts=True)
    weighted = OneClassSVM(nu=0.1, gamma=one.gamma_).fit(distinct, sample_weight=counts)
    scores = [model.decision_function(distinct) for model in (many, weighted)]
    np.testing.assert_allclose(*scores, atol=0.01)


@pytest.mark.parametrize("machine", [SVC, OneClassSVM])
def test_more_groups_than_one_piece_of_a_pass_holds(machine):
    rng = np.random.default_rng(0)
    X, y = blobs(2, 5000)
    origin, weights = rng.integers(len(y), size=25_000), rng.integers(4, size=25_000) / 2
    one, many = (machine(tol=1e-6, n_jobs=n).fit(X[origin], y[origin], weights) for n in (1, 3))
    oracle.assert_identical(one, many)
    assert (np.abs(many.dual_coef_[0]) <= weights[many.support_]).all()
    weighted = machine(tol=1e-6, gamma=many.gamma_).fit(X, y, np.bincount(origin, weights, len(y)))
    np.testing.assert_allclose(many.decision_function(X), weighted.decision_function(X), atol=1e-4)
