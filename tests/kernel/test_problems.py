"""Outputs and folds that share kernel values give what separate fits would."""

import numpy as np
import pytest
import scipy.sparse as sp

from tests.support import oracle
from tests.support.samples import blobs, targets_for
from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin._common.context import Context
from widemargin._estimators.base import examples_for, settings_of
from widemargin._kernel.local import Folds, LocalKernelTrainer

# Room for no row of K, for some, and for all; with a clock, the rows are computed on demand.
CACHES = [{"cache_size": 0.001}, {"cache_size": 0.3}, {"max_time": 1e6}, {"n_jobs": 3}]


def wide_rows(sparse, rows=330):
    """Wide enough for a kernel value to be worth storing."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 400)) * np.where(np.arange(400) < 6, 8, 1)
    kept = rng.random(X.shape) < np.where(np.arange(400) < 6, 1, 0.05)
    return sp.csr_array(X * kept) if sparse else X, X[:, :6] + rng.normal(size=(rows, 6))


@pytest.mark.parametrize("machine", [SVC, NuSVC, SVR, NuSVR])
@pytest.mark.parametrize("sparse", [False, True])
def test_each_output_has_the_bits_of_a_separate_fit(machine, sparse):
    X, Y = wide_rows(sparse)
    Y = Y[:, :3] > 0 if machine in (SVC, NuSVC) else Y[:, :3] / 8
    weights = np.arange(len(Y)) % 7 / 3
    apart = [machine().fit(X, y, weights) for y in Y.T]
    for cache in CACHES:
        model = machine(**cache).fit(X, Y, weights)
        for output, alone in enumerate(apart):
            found, expected = np.zeros((2, len(Y)))
            found[model.support_] = oracle.dense(model.dual_coef_)[output]
            expected[alone.support_] = oracle.dense(alone.dual_coef_)[0]
            np.testing.assert_array_equal(found, expected)
            assert model.intercept_[output] == alone.intercept_[0]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("sparse", [False, True])
def test_the_cache_changes_no_bit_of_a_sigmoid(classes, sparse):
    X, Y = wide_rows(sparse, 420)
    y = Y[:, :classes].argmax(axis=1)
    first, *others = (
        SVC(probability=True, random_state=0, **cache).fit(X, y)
        for cache in [*CACHES, {"cache_size": 0.9, "n_jobs": 1}]
    )
    for other in others:
        np.testing.assert_array_equal([first.probA_, first.probB_], [other.probA_, other.probB_])


@pytest.mark.parametrize("machine", [SVC, NuSVC, SVR])
@pytest.mark.parametrize("own_settings", [False, True])
def test_folds_score_as_separate_fits_do(machine, own_settings):
    X, y = blobs(7, 8)
    left_out = [np.array([0]), np.array([3, 20, 21, 55]), np.arange(0, 56, 2)]
    weights = np.array([np.isin(np.arange(56), rows, invert=True) for rows in left_out], float)
    factors = np.random.default_rng(0).uniform(1, 2, (3, 7)) if own_settings else None
    folds = Folds(weights, [rows[:3] for rows in left_out], factors, own_settings, False)
    gamma = "scale" if own_settings else 0.2
    whole, context = machine(gamma=gamma, tol=1e-9), Context.start(None)
    trainer = LocalKernelTrainer(settings_of(whole, context), examples_for(whole, X, y, None))
    model = trainer.train(None, context).model
    scores, reports, n_support = trainer.score_folds(model.kernel, model, folds, context)

    expected = []
    for fold, rows in enumerate(left_out):
        alone = machine(gamma=gamma, tol=1e-9)
        if own_settings and machine is not SVR:
            alone.set_params(class_weight=dict(enumerate(factors[fold])))
        alone.fit(np.delete(X, rows, 0), np.delete(y, rows))
        expected.append(oracle.scores(alone, X[rows[:3]]).reshape(len(rows[:3]), -1))
        assert n_support[fold] == len(alone.support_)
    np.testing.assert_allclose(scores, np.vstack(expected), atol=1e-5)
    assert len(reports) == 3
    assert not reports["status"].any()


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian", "chi2"])
@pytest.mark.parametrize("machine", [SVC, NuSVR, OneClassSVM])
def test_few_very_wide_rows_are_optimal_on_any_threads(machine, kernel):
    rng, y = np.random.default_rng(0), np.arange(21) % 3
    X = (rng.random((21, 4100)) + y[:, None] / 30 + 5).astype(
        np.float32 if machine is SVC else float
    )
    y, weights = targets_for(machine, y), np.arange(21) % 5 / 2
    model = machine(kernel=kernel, n_jobs=1).fit(X, y, weights)
    oracle.assert_optimal(model, X, y, weights)
    oracle.assert_identical(model, machine(kernel=kernel, n_jobs=3).fit(X, y, weights))
