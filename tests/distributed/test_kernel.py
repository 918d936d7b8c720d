"""SVC and SVR over partitions, on Dask's local scheduler."""

import pickle
import re
import time

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from tests.support.oracle import assert_identical, assert_optimal, dense, problems
from tests.support.partitioned import BATCH_ROWS, Reads, cut, fit, use_small_batches
from tests.support.samples import blobs, documents, noise, targets_for
from widemargin import SVC, SVR, NotSeparableError, distributed
from widemargin.distributed import _kernel

dask = pytest.importorskip("dask")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    use_small_batches(monkeypatch)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "laplacian", "chi2"])
@pytest.mark.parametrize(("machine", "classes"), [(SVC, 2), (SVC, 4), (SVR, 2)])
def test_the_optimum_is_over_all_rows(machine, classes, kernel):
    X, y = blobs(classes, 400 // classes)
    X, y = np.abs(X) if kernel == "chi2" else X, targets_for(machine, y)
    model = fit(machine(kernel=kernel), X, y)
    assert len(model.support_) > BATCH_ROWS
    assert_optimal(model, X, y)
    np.testing.assert_array_equal(model.support_vectors_, X[model.support_])


@pytest.mark.parametrize("machine", [SVC, SVR])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, np.float32])
def test_the_estimator_is_that_of_an_ordinary_fit(machine, form):
    X, y = blobs(3, 120)
    X, y = form(X.clip(0)), targets_for(machine, y)
    weights = np.random.default_rng(0).integers(4, size=len(y)) / 2
    estimator = machine(tol=1e-9, **({"class_weight": "balanced"} if machine is SVC else {}))
    expected = clone(estimator).fit(X, y, weights)
    assert fit(estimator, X, y, weights) is estimator
    model = pickle.loads(pickle.dumps(estimator))
    assert vars(estimator).keys() == vars(expected).keys()
    assert model.shape_fit_ == X.shape
    assert model.gamma_ == pytest.approx(expected.gamma_, rel=1e-12)
    assert type(model.support_vectors_) is type(expected.support_vectors_)
    assert model.support_.dtype == expected.support_.dtype
    np.testing.assert_array_equal(dense(model.support_vectors_), dense(X)[model.support_])
    np.testing.assert_allclose(model.predict(X), expected.predict(X), atol=1e-6)
    optima = [-one.dual.objective(one.multipliers) for one in problems(expected, X, y, weights)]
    for name in ("primal_objective", "dual_objective"):
        np.testing.assert_allclose(model.report_[name], optima, rtol=1e-8)
    assert_optimal(model, X, y, weights)


def test_wide_sparse_chunks():
    X, y = documents(300, classes=3)
    assert_optimal(fit(SVC(), X, y), X, y)


@pytest.mark.parametrize("offset", [0, 1e8])
def test_gamma_counts_the_spread_between_partitions(offset):
    X = offset + np.repeat(np.arange(5.0), 20)[:, None] * np.ones(2)
    assert fit(SVC(), X, np.arange(100) % 2).gamma_ == pytest.approx(1 / 4, rel=1e-7)


def test_gamma_of_constant_and_of_extreme_data():
    X, y = blobs(2, 50)
    assert fit(SVC(), np.full_like(X, 0.1), y).gamma_ == 1
    for scale in 1e-200, 1e200:
        with pytest.raises(ValueError, match="scale of X is too extreme"):
            fit(SVC(), X * scale, y)


def test_a_class_of_one_row_and_a_class_without_weight():
    X, y = blobs(3, 150)
    y[200] = 7
    model = fit(SVC(class_weight={0: 0, 7: 50}), X, y)
    assert model.classes_.tolist() == [0, 1, 2, 7]
    assert model.n_support_[[0, 3]].tolist() == [0, 1]
    assert set(model.report_.status) == {"optimal"}
    np.testing.assert_array_equal(model.predict(X), clone(model).fit(X, y).predict(X))


def test_hard_margin():
    X, y = blobs(3, 150)
    with pytest.raises(NotSeparableError, match=r"Classes . and . cannot be separated"):
        fit(SVC(kernel="linear", C=np.inf), X, y)
    X[:, 0] += 5 * y
    model = fit(SVC(kernel="linear", C=np.inf, tol=1e-8), X, y)
    assert_optimal(model, X, y)
    expected = clone(model).fit(X, y)
    np.testing.assert_allclose(
        model.report_.primal_objective, expected.report_.primal_objective, 1e-6
    )


def test_one_stray_row_makes_a_hard_margin_impossible():
    X = np.linspace(-1, 1, 1000)[:, None]
    y = X[:, 0] > 0
    y[900] = False
    with pytest.raises(NotSeparableError):
        fit(SVC(kernel="linear", C=np.inf), X, y)


def test_a_tube_that_holds_every_row():
    X, y = blobs(2, 200)
    y = y / 10
    y[[77, 333]] = -0.9, 0.95
    model = fit(SVR(epsilon=1), X, y)
    assert len(model.support_) == 0
    assert np.abs(model.predict(X) - y).max() <= 1 + model.tol


@pytest.mark.parametrize("limit", [0, 30, 150])
def test_max_iter_bounds_the_steps_of_all_rounds_and_the_report_is_true(limit):
    X, y = noise(400)
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        model = fit(SVC(max_iter=limit), X, y)
    assert caught[0].filename.endswith("partitioned.py")
    (problem,), (report,) = problems(model, X, y), model.report_
    assert (report.status, report.steps, model.fit_status_) == ("max_iter", limit, 1)
    assert report.kkt_violation == pytest.approx(problem.violation())
    primal = (model.margin_[0] ** -2.0) / 2 + model.slack(X, y).sum()
    assert report.primal_objective == pytest.approx(primal)


def test_max_time_keeps_the_model_so_far_and_a_warm_start_goes_on(monkeypatch):
    X, y = noise(400)
    reads, clock = Reads(), time.monotonic
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: clock() + 1000 * reads.passes)
        with pytest.warns(ConvergenceWarning, match="max_time"):
            model = distributed.fit(SVC(max_time=2500), cut(X, read=reads), y)
    assert reads.passes == 3
    assert model.report_.kkt_violation[0] == pytest.approx(problems(model, X, y)[0].violation())
    assert_optimal(fit(model.set_params(max_time=None, warm_start=True), X, y), X, y)
    assert fit(model, X, y).n_iter_[0] == 0
    assert_optimal(fit(model, X[:300], y[:300]), X[:300], y[:300])


def test_a_report_claims_nothing_that_no_pass_has_shown():
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = fit(SVC(max_time=1e-9), *noise(400))
    assert np.isnan(model.report_.kkt_violation).all()


def test_a_tolerance_beyond_float64_ends_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="raise tol"):
        model = fit(SVC(tol=1e-18), *blobs(2, 100))
    assert model.report_.kkt_violation[0] < 1e-9


def test_the_driver_holds_the_support_vectors_and_a_bounded_batch(monkeypatch):
    X, y = blobs(2, 5000)
    X[:, 0] += 4 * y
    held, solve = [], _kernel.KernelCandidateSolver.solve
    monkeypatch.setattr(
        _kernel.KernelCandidateSolver,
        "solve",
        lambda self, rows, run: held.append(len(rows)) or solve(self, rows, run),
    )
    reads = Reads()
    model = distributed.fit(SVC(), cut(X, 20, reads), y)
    assert max(held) <= 4 * len(model.support_) < len(y) / 10
    assert reads.passes == len(held) + 1 <= 15


def test_a_support_set_beyond_the_budget_is_refused_and_nothing_is_lost():
    model = SVC().fit(*blobs(3))
    before = pickle.dumps(model)
    with pytest.raises(MemoryError, match=r"grown to \d+ rows .* support_budget \(10.00 kiB\)"):
        fit(model, *noise(2000), support_budget="10 KiB")
    assert pickle.dumps(model) == before


def test_the_result_is_the_same_on_any_scheduler():
    X, y = blobs(3, 100)
    with dask.config.set(scheduler="synchronous"):
        serial = fit(SVC(n_jobs=1), X, y, lengths=11)
    assert_identical(fit(SVC(), X, y, lengths=11), serial)


def test_verbose_shows_rounds_and_violators(capsys):
    fit(SVC(), *blobs(2, 200))
    assert capsys.readouterr() == ("", "")
    fit(SVC(verbose=True), *blobs(2, 200))
    shown = re.findall(r"SVC: (\d+) rounds [^]]* (\d+) violators", capsys.readouterr().err)
    assert shown[0][0] == "1" != shown[-1][0]
    assert int(shown[0][1]) > 0 == int(shown[-1][1])
