"""Shared kernel matrices change a search's time, and nothing else."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_kernels
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from tests.support.samples import documents, targets_for
from tests.support.searches import both, mixed_blobs
from widemargin import SVC, SVR, NuSVC, NuSVR, PathSearchCV, _core
from widemargin._common.context import Context
from widemargin._kernel.kernels import Kernel
from widemargin._search import sharing

TOL = 1e-9
GRID = {"C": [0.5, 8], "gamma": [0.05, 0.4]}


@pytest.fixture
def always(monkeypatch):
    """Share even where it does not pay."""
    monkeypatch.setattr(sharing, "worth_sharing", lambda X, fits, classes, budget: list(fits))


def decisions(model, X, y):
    """A score that moves with every decision value."""
    values = getattr(model, "decision_function", model.predict)(X)
    return float(np.sin(np.arange(values.size)) @ values.ravel()) + model.score(X, y)


def assert_shared(estimator, grid, X, y, fit_params=None, **options):
    ours, _ = both(estimator, grid, X, y, fit_params, **{"cv": 3, "scoring": decisions} | options)
    fits = len(ours.cv_results_["params"]) * ours.n_splits_
    assert f"{fits} fits used a shared kernel matrix" in ours.summary()


@pytest.mark.usefixtures("always")
@pytest.mark.parametrize("kernel", sharing.SHAREABLE)
@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_matrix])
def test_each_kernel(kernel, form):
    X, y = mixed_blobs()
    grid = {"gamma": [0.01, 0.02] if kernel == "sigmoid" else [0.1, "auto", "scale"]}
    assert_shared(SVC(kernel=kernel, coef0=0.5, degree=2, tol=TOL), grid, form(abs(X)), y)


@pytest.mark.usefixtures("always")
def test_kernels_that_share_dot_products():
    grid = {"kernel": ["linear", "poly", "rbf"], "C": [0.1, 1]}
    assert_shared(SVC(tol=TOL, coef0=1), grid, *mixed_blobs())


@pytest.mark.usefixtures("always")
@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
@pytest.mark.parametrize("machine", [SVC, NuSVC, SVR, NuSVR])
def test_each_machine_with_weights(machine):
    X, y = mixed_blobs()
    weights = {"sample_weight": np.random.default_rng(0).integers(4, size=len(y)) * 1.1}
    assert_shared(machine(tol=TOL), {"gamma": [0.3, "scale"]}, X, targets_for(machine, y), weights)


@pytest.mark.usefixtures("always")
def test_pipelines_calibration_and_training_scores():
    X, y = mixed_blobs()
    model = make_pipeline(MaxAbsScaler(), SVC(tol=TOL, probability=True, random_state=0))
    grid = {f"svc__{name}": values for name, values in GRID.items()}
    assert_shared(model, grid, X, y, scoring="neg_log_loss", return_train_score=True)


@pytest.mark.usefixtures("always")
def test_folds_that_repeat_rows_or_lack_a_class():
    X, y = mixed_blobs()
    cv = [([*range(30), *range(10)], [*range(25, 60)]), (np.flatnonzero(y != 1), np.arange(9))]
    assert_shared(SVC(tol=TOL, class_weight="balanced"), GRID, X, y, cv=cv)


@pytest.mark.usefixtures("always")
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_far_clusters_lose_no_digits(form):
    X, y = mixed_blobs()
    X[:, 1] += 1e6 + 1e5 * (np.arange(len(y)) % 2)
    assert_shared(SVC(tol=TOL), GRID, form(X), y)


@pytest.mark.usefixtures("always")
def test_hugely_wide_rows():
    X, y = documents(60)
    X = sp.csr_array((X.data, X.indices.astype(np.int64) << 22, X.indptr), (60, 1 << 34))
    assert_shared(SVC(tol=TOL), GRID, X, y)


@pytest.mark.usefixtures("always")
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize(
    "bad", [{"kernel": ["chi2"]}, {"kernel": ["poly"], "degree": [900], "gamma": [9, 10]}]
)
def test_what_a_fit_refuses_is_still_refused(bad):
    ours, _ = both(SVC(), [{"C": [1]}, bad], *mixed_blobs())
    assert np.isnan(ours.cv_results_["mean_test_score"][1:]).all()


@pytest.mark.usefixtures("always")
def test_a_scorer_gets_a_real_model_that_outlives_the_matrix():
    X, y = mixed_blobs()
    train, test, kept = np.arange(15, 60), np.arange(15), []

    def keep(model, rows, labels):
        kept.append((model, pickle.loads(pickle.dumps(model)), model.decision_function(rows + 1)))
        return 0

    PathSearchCV(SVC(tol=TOL), GRID, cv=[(train, test)], scoring=keep).fit(X, y)
    assert len(kept) == 4
    for model, copy, elsewhere in kept:
        alone = SVC(C=model.C, gamma=model.gamma, tol=TOL).fit(X[train], y[train])
        np.testing.assert_array_equal(model.support_, alone.support_)
        np.testing.assert_allclose(model.margin_, alone.margin_, 1e-6)
        np.testing.assert_allclose(elsewhere, alone.decision_function(X[test] + 1), atol=1e-6)
        for each in (model, copy):
            values = each.decision_function(X[test])
            np.testing.assert_allclose(values, alone.decision_function(X[test]), atol=1e-6)


def test_wide_data_computes_its_dot_products_once(monkeypatch):
    bases, real = [], _core.fill_kernel_block
    monkeypatch.setattr(_core, "fill_kernel_block", lambda *a: bases.append(a[2]) or real(*a))
    X, y = mixed_blobs(rows=250, features=800)
    grid = {"C": [1, 2, 4, 8], "gamma": [1e-4, 1e-3]}
    assert "24 fits used" in PathSearchCV(SVC(), grid, cv=3, refit=False).fit(X, y).summary()
    assert len(bases) == 2
    assert bases[0] is bases[1] is not None


@pytest.mark.parametrize("name", sharing.SHAREABLE)
@pytest.mark.parametrize("shape", ["dense", "float32", "far", "sparse"])
def test_a_block_is_the_kernel_on_any_threads_with_or_without_a_base(name, shape):
    X = abs(documents(203)[0] if shape == "sparse" else mixed_blobs(7, 29, 5)[0])
    X = X.astype(np.float32) if shape == "float32" else X
    if shape == "far":
        X[::2] += 1e4
    kernel, points = Kernel.of(name, 0.05, 0.5, 3), sp.csr_array(X, dtype=float).toarray()
    if name == "rbf":
        expected = np.exp(-0.05 * cdist(points, points, "sqeuclidean"))
    else:
        options = {"gamma": 0.05, "coef0": 0.5, "degree": 3}
        expected = pairwise_kernels(points, metric=name, filter_params=True, **options)
    one, three = np.empty((2, 203, 203))
    derivable = name in sharing.BASES
    for base in [None, *([_core.base_block(kernel, X, Context.start(2))] if derivable else [])]:
        _core.fill_kernel_block(kernel, X, base, one, Context.start(1))
        _core.fill_kernel_block(kernel, X, base, three, Context.start(3))
        np.testing.assert_allclose(one, expected, 1e-11, 1e-13)
        np.testing.assert_array_equal(one, three.T)


@pytest.mark.usefixtures("always")
@pytest.mark.parametrize("machine", [SVC, SVR])
def test_several_outputs(machine):
    X, y = mixed_blobs()
    assert_shared(machine(tol=TOL), GRID, X, np.eye(3, dtype=int)[y])


@pytest.mark.usefixtures("always")
@pytest.mark.parametrize("matrices", [0.9, 1.1, 2.1])
def test_the_matrices_keep_to_the_cache_budget(matrices):
    X, y = mixed_blobs(2, rows=800)
    size = 8 * len(X) ** 2
    search = PathSearchCV(SVC(cache_size=matrices * size / 2**20), GRID, cv=5, n_jobs=1)
    tracemalloc.start()
    try:
        search.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert int(peak / size) == int(matrices)


def test_what_is_worth_sharing():
    fits = {Kernel("rbf", gamma): 20 for gamma in (1, 2, 3)}
    narrow, wide = (np.broadcast_to(0.0, (4000, width)) for width in (57, 784))
    assert sharing.worth_sharing(wide, fits, 2, 2**29) == list(fits)
    assert sharing.worth_sharing(narrow, fits, 10, 2**29) == []
    assert sharing.worth_sharing(wide, fits, 2, 2**20) == []
    assert sharing.worth_sharing(wide, dict.fromkeys(fits, 1), 2, 2**29) == []


def test_the_linear_kernel_is_shared_on_wide_rows_near_the_origin():
    X, fits = np.random.default_rng(0).normal(size=(2500, 400)), {Kernel("linear"): 200}
    assert sharing.worth_sharing(X, fits, 2, 2**29) == list(fits)
    assert sharing.worth_sharing(X + 1e5, fits, 2, 2**29) == []
    assert sharing.worth_sharing(X[:, :300], fits, 2, 2**29) == []
