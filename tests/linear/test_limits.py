"""Linear fits that stop early or start warm, and the resources that they may use."""

import os
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from tests.support import linear_oracle as oracle
from tests.support.linear_oracle import each_kind, targets
from tests.support.processes import linux_only, run_python
from tests.support.samples import blobs, documents, noise
from widemargin import LinearSVC

each_shape = pytest.mark.parametrize(
    "data", [blobs(3, 100, 12), documents(classes=3)], ids=["narrow", "wide"]
)


@each_kind
@each_shape
@pytest.mark.parametrize("limit", [0, 1, 3])
def test_max_iter_is_honoured_and_reported(make, data, limit):
    X, y = data[0], targets(make(), data[1])
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        model = make(C=1e4, tol=1e-10, max_iter=limit).fit(X, y)
    assert caught[0].filename == __file__
    assert model.n_iter_ == limit
    problem, outputs = next(oracle.problems(model, X, y))
    report = model.report_[0]
    assert report.primal_objective == pytest.approx(problem.primal(oracle.model_of(model)[outputs]))
    assert (report.status, report.relative_gap > model.tol) == ("max_iter", True)


@each_kind
@each_shape
def test_max_time_gives_a_model_that_a_warm_start_finishes(make, data):
    X, y = data[0], targets(make(), data[1])
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = make(max_time=1e-9, warm_start=True).fit(X, y)
    assert set(model.report_.status) == {"max_time"}
    oracle.assert_optimal(model.set_params(max_time=None).fit(X, y), X, y)


@each_kind
@each_shape
def test_a_warm_start_follows_C(make, data):
    X, y = data[0], targets(make(), data[1])
    warm, warm_steps, cold_steps = make(warm_start=True).fit(X, y), 0, 0
    assert warm.fit(X, y).n_iter_ == 0
    for C in 1.2 ** np.arange(1, 7):
        oracle.assert_optimal(warm.set_params(C=C).fit(X, y), X, y)
        warm_steps += warm.report_.steps.sum()
        cold_steps += make(C=C).fit(X, y).report_.steps.sum()
    assert warm_steps < cold_steps


@each_kind
def test_a_warm_start_survives_any_change(make):
    model = make(warm_start=True)
    changes = [(3, 3, 1, 1), (3, 3, 1e4, -1), (3, 3, 1e-3, 1e3), (2, 3, 1, 1), (2, 5, 1, 1)]
    for classes, features, C, factor in changes:
        X, y = blobs(classes, features=features)
        X, y = factor * X, targets(model, y)
        model.set_params(C=C, penalize_intercept=factor > 0)
        oracle.assert_optimal(model.fit(X, y), X, y)


def test_verbose_shows_the_gap(capsys):
    LinearSVC(verbose=1, probability=True).fit(*blobs(3))
    shown = capsys.readouterr().err
    assert all(part in shown for part in ("3/3", "gap", "calibration", "15/15"))


def test_fits_in_python_threads_agree():
    X, y = documents(600, classes=3)
    with ThreadPoolExecutor(2) as pool:
        models = list(pool.map(lambda _: LinearSVC(loss="hinge").fit(X, y), range(4)))
    for model in models[1:]:
        oracle.assert_identical(model, models[0])


@linux_only
@pytest.mark.parametrize("kind", ["hinge", "l1", "crammer_singer"])
def test_ctrl_c_ends_a_long_fit_and_leaves_the_old_model(kind):
    model = oracle.KINDS[kind](C=1e4, n_jobs=2, max_time=100).fit(*blobs())
    before = dict(vars(model))
    X = noise(6000, 1000)[0]
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, np.arange(len(X)) % 200)
    assert all(vars(model)[name] is value for name, value in before.items())


@linux_only
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_narrow_data_is_not_copied(dtype):
    growth, size = run_python(f"""
        X, y = blobs(2, 40_000, 200)
        X = X.astype("{dtype}")
        open("/proc/self/clear_refs", "w").write("5")
        before = status("VmRSS")
        widemargin.LinearSVC(n_jobs=2).fit(X, y)
        print((status("VmHWM") - before) * 1024, X.nbytes)
    """).split()
    assert int(growth) < int(size) / 2


@each_kind
@each_shape
def test_slices_of_no_time_at_all_still_finish(make, data):
    X, y = data[0], targets(make(), data[1])
    model = make(max_time=1e-9, warm_start=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        assert any(model.fit(X, y).fit_status_ == 0 for _ in range(150))
    oracle.assert_optimal(model, X, y)
