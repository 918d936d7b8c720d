"""Shared kernel matrices change a search's time, and nothing else."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from tests.support.samples import documents, targets_for
from tests.support.searches import both, mixed_blobs
from widemargin import SVC, SVR, NuSVC, NuSVR, PathSearchCV, _core
from widemargin._common.context import Context
from widemargin._estimators.base import settings_of
from widemargin._kernel.kernels import KERNELS
from widemargin._kernel.local import LocalKernelTrainer
from widemargin._search import sharing
from widemargin._search.folds import Rows

TOL = 1e-9
GRID = {"C": [0.5, 8], "gamma": [0.05, 0.4]}


@pytest.fixture
def always(monkeypatch):
    """Share even where it does not pay."""
    monkeypatch.setattr(sharing, "pays", lambda *_, **__: True)
    monkeypatch.setattr(sharing, "ROWS_A_COLUMN", np.inf)


def decisions(model, X, y):
    """A score that moves with every decision value."""
    values = getattr(model, "decision_function", model.predict)(X)
    return float(np.sin(np.arange(values.size)) @ values.ravel()) + model.score(X, y)


def assert_shared(estimator, grid, X, y, fit_params=None, **options):
    ours, _ = both(estimator, grid, X, y, fit_params, **{"cv": 3, "scoring": decisions} | options)
    fits = len(ours.cv_results_["params"]) * ours.n_splits_
    assert f"{fits} fits used a shared kernel matrix" in ours.summary()


@pytest.mark.usefixtures("always")
@pytest.mark.parametrize("kernel", sharing.BLOCKS)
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
def test_the_linear_kernel_far_from_the_origin():
    X, y = mixed_blobs()
    assert_shared(SVC(kernel="linear", tol=1e-7), {"C": [0.1, 1]}, X + 1e4, y)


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


def test_wide_data_computes_one_block_for_every_fold_and_gamma(monkeypatch):
    blocks, real = [], _core.KernelBlock
    monkeypatch.setattr(_core, "KernelBlock", lambda *a: blocks.append(a[0]) or real(*a))
    X, y = mixed_blobs(rows=30, features=800)
    grid = {"C": [1, 8], "gamma": [1e-4, "scale"], "kernel": ["rbf", "linear"]}
    assert "24 fits used" in PathSearchCV(SVC(), grid, cv=3, refit=False).fit(X, y).summary()
    assert blocks == [_core.KernelKind.rbf]


@pytest.mark.parametrize("name", sharing.BLOCKS)
def test_a_trainer_takes_its_values_from_the_block(name):
    X, y = abs(mixed_blobs(2)[0]), mixed_blobs(2)[1]
    machine, context = SVC(kernel=name, gamma=0.02, tol=TOL), Context.start(2)
    block = _core.KernelBlock(KERNELS[sharing.BLOCKS[name]].kind, X, y, context)
    rows = np.arange(39, 5, -1)
    # Other rows than the block's show where the values come from. The linear kernel reads both.
    shuffled = Rows(X[rows] if name == "linear" else X[: len(rows)], y[rows], {}).checked_for(
        machine
    )
    trainer = LocalKernelTrainer(settings_of(machine, context), shuffled, block.sources(rows))
    expected = machine.fit(X[rows], y[rows]).report_.dual_objective
    np.testing.assert_allclose(trainer.train(None, context).reports["dual_objective"], expected)


@pytest.mark.usefixtures("always")
@pytest.mark.parametrize("machine", [SVC, SVR])
def test_several_outputs(machine):
    X, y = mixed_blobs()
    assert_shared(machine(tol=TOL), GRID, X, np.eye(3, dtype=int)[y])


@pytest.mark.usefixtures("always")
@pytest.mark.parametrize("blocks", [0.9, 1.1])
def test_the_block_keeps_to_the_cache_budget(blocks):
    X, y = mixed_blobs(2, rows=100)
    search = PathSearchCV(SVC(cache_size=blocks * 8 * len(X) ** 2 / 2**20), GRID).fit(X, y)
    assert ("shared kernel matrix" in search.summary()) == (blocks > 1)


def test_what_is_worth_sharing():
    narrow, wide = (np.broadcast_to(0.0, (4000, width)) for width in (57, 784))
    assert sharing.pays(wide, "rbf", 60, 2)
    assert not sharing.pays(wide, "rbf", 3, 2)
    assert not sharing.pays(narrow, "rbf", 60, 10)
    assert sharing.pays(narrow[:400], "rbf", 400, 2, warm=True)


@pytest.mark.usefixtures("always")
@pytest.mark.parametrize("machine", [SVC, SVR])
@pytest.mark.parametrize("scoring", [None, decisions])
def test_nothing_shared_gets_round_a_cap_on_the_support_vectors(machine, scoring):
    ours, _ = both(machine(max_support=4), GRID, *mixed_blobs(2), cv=2, scoring=scoring)
    assert "shared" not in ours.summary()
    assert len(ours.best_estimator_.support_) <= 4
