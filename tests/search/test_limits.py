"""A search samples what is too dear, keeps to max_time, and ends cleanly when it is stopped."""

import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support.processes import linux_only
from tests.support.searches import CountingScaler, assert_same_results, mixed_blobs
from widemargin import SVC, LinearSVC, PathSearchCV
from widemargin._search import refit, sampling

ROWS = 1200


@pytest.fixture
def small_budget(monkeypatch):
    for name, value in {"FIRST_ROWS": 50, "LEAST_ROWS": 100, "WORK_A_SECOND": 6e7}.items():
        monkeypatch.setattr(sampling, name, value)


def circles(noise):
    return datasets.make_circles(ROWS, noise=noise, factor=0.2, random_state=0)


def training_rows(model, X, y):
    return model.shape_fit_[0]


@pytest.mark.usefixtures("small_budget")
def test_the_work_decides_on_a_sample_and_not_the_row_count():
    scoring = {"accuracy": "accuracy", "rows": training_rows}
    options = {"cv": 2, "scoring": scoring, "refit": "accuracy"}
    apart = datasets.make_blobs(ROWS, centers=[[0, 0], [50, 0]], random_state=0)
    easy, hard, again = (
        PathSearchCV(SVC(), n_jobs=n_jobs, **options).fit(*data)
        for data, n_jobs in ((apart, 1), (circles(0.35), 1), (circles(0.35), 3))
    )
    assert set(easy.cv_results_["mean_test_rows"]) == {ROWS / 2}
    (size,) = set(hard.cv_results_["mean_test_rows"])
    assert 100 < size < ROWS / 2
    assert f"each fold used {size:.0f}." in hard.summary()
    assert hard.best_params_["kernel"] == "rbf"
    assert hard.best_estimator_.shape_fit_[0] == ROWS
    assert_same_results(hard, again, 0)


@pytest.mark.usefixtures("small_budget")
def test_a_sample_keeps_the_groups_apart_and_a_rare_class_in():
    X, y = circles(0.5)
    y[:4], groups = 2, np.arange(ROWS) % 2
    X[:, 1] += 1e3 * groups

    def check(model, rows, labels):
        assert model.classes_.tolist() == np.unique(labels).tolist() == [0, 1, 2]
        assert abs(model.support_vectors_[:, 1] - rows[0, 1]).min() > 900
        return 0

    search = PathSearchCV(SVC(), cv=GroupKFold(2), scoring=check, error_score="raise")
    assert "each fold used" in search.fit(X, y, groups=groups).summary()


@pytest.mark.usefixtures("small_budget")
def test_linear_machines_and_grids_use_all_the_rows():
    for search in PathSearchCV(LinearSVC(), cv=2), PathSearchCV(SVC(), {"C": [1]}, cv=2):
        assert "each fold used" not in search.fit(*circles(0.5)).summary()


@pytest.fixture
def clock(monkeypatch):
    """A scorer that takes one second, on a clock that nothing else moves."""
    seconds = []
    monkeypatch.setattr(time, "time", lambda: float(len(seconds)))
    return lambda model, X, y: seconds.append(1) or model.score(X, y)


@pytest.mark.parametrize("prefix", ["", "svc__"])
def test_max_time_finishes_the_quickest_candidates_and_chooses_among_them(clock, prefix):
    model = make_pipeline(StandardScaler(), SVC()) if prefix else SVC()
    grid = {f"{prefix}C": [100, 1e-3, 10, 1, 0.1]}
    options = {"cv": 2, "scoring": clock, "n_jobs": 1, "error_score": 9}
    with pytest.warns(ConvergenceWarning, match="max_time with 3 candidates finished"):
        search = PathSearchCV(model, grid, max_time=9, **options).fit(*mixed_blobs())
    means = search.cv_results_["mean_test_score"]
    assert np.isnan(means).tolist() == [True, False, True, False, False]
    assert search.best_score_ == np.nanmax(means) == means[search.best_index_]
    assert "max_time left 2 candidates unfinished" in search.summary()


def test_max_time_without_a_grid(clock):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        search = PathSearchCV(SVC(), cv=2, scoring=clock, n_jobs=1, max_time=8).fit(*mixed_blobs())
    assert "RBF was not tried: max_time ran out" in search.summary()
    assert search.best_score_ > 0.5


@pytest.mark.usefixtures("small_budget")
def test_a_refit_that_is_cut_short_gives_way_to_the_sample_s(monkeypatch):
    readings = iter([0.0, 1e3])  # before the fit to the sample, and before that to all the rows
    monkeypatch.setattr(refit, "time", SimpleNamespace(time=lambda: start + next(readings)))
    X, y, start = *circles(0.35), time.time()
    with pytest.warns(ConvergenceWarning, match="best_estimator_ is fitted to") as caught:
        search = PathSearchCV(SVC(), cv=2, max_time=500).fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    assert search.best_estimator_.shape_fit_[0] < ROWS
    assert search.best_estimator_.fit_status_ == 0
    assert search.score(X, y) > 0.8


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("grid", [None, {"svc__C": [1, 2]}])
def test_no_time_at_all_fits_no_fold_s_transformers(grid):
    model = make_pipeline(CountingScaler(), SVC())
    with CountingScaler.recording() as seen:
        search = PathSearchCV(model, grid, max_time=1e-9).fit(*mixed_blobs())
    assert len(seen) == 1  # the refit
    assert np.isnan(search.best_score_)


def test_ample_time_changes_nothing():
    timed, free = (PathSearchCV(SVC(), cv=2, max_time=t).fit(*mixed_blobs()) for t in (1e4, None))
    assert_same_results(timed, free, 0)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_max_time_ends_the_fits_in_progress_and_the_refit(n_jobs):
    rng, before = np.random.default_rng(0), threading.active_count()
    X, y = rng.normal(size=(30_000, 4)), rng.integers(2, size=30_000)
    with pytest.warns(ConvergenceWarning) as caught:
        search = PathSearchCV(SVC(), {"C": [1e6, 1e7]}, n_jobs=n_jobs, max_time=0.3).fit(X, y)
    assert "0 candidates finished" in str(caught[0].message)
    assert search.best_estimator_.report_.status.tolist() == ["max_time"]
    assert search.best_estimator_.max_time is None
    assert threading.active_count() == before


SCRIPT = """
import os, signal, threading, time, numpy as np
from sklearn.calibration import CalibratedClassifierCV
from widemargin import SVC, PathSearchCV
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
rng = np.random.default_rng(0)
X, y = rng.normal(size=(30_000, 4)), rng.integers(2, size=30_000)
"""
CTRL_C = "threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()\n"
RAISING = "SVC(C=1e7), {'gamma': [1, 'wrong']}, cv=2, error_score='raise'"


@linux_only
@pytest.mark.parametrize(
    ("before", "arguments", "status", "error"),
    [
        (CTRL_C, "SVC(), {'C': [1e6, 1e7]}", -signal.SIGINT, "KeyboardInterrupt"),
        (CTRL_C, "CalibratedClassifierCV(SVC(C=1e7)), {}", -signal.SIGINT, "KeyboardInterrupt"),
        ("", RAISING, 1, "InvalidParameterError"),
    ],
)
def test_a_script_ends_with_a_traceback_and_the_usual_status(before, arguments, status, error):
    script = f"{SCRIPT}{before}PathSearchCV({arguments}, n_jobs=3).fit(X, y)"
    ended = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120, check=False
    )
    assert ended.returncode == status
    assert error in ended.stderr.splitlines()[-1]


@linux_only
def test_a_search_on_a_thread_outlives_the_main_thread_unless_it_is_a_daemon():
    """The exit must meet the fits, not the splitter, whose `np.unique` aborts a daemon itself."""
    script = f"""{SCRIPT}
def search(rows, C):
    threading.main_thread().join(timeout=None if rows < 100 else 0)
    search = PathSearchCV(SVC(C=C), {{}}, n_jobs=2, scoring=lambda *_: 1)
    print(search.fit(X[:rows], y[:rows]).n_splits_)
threading.Thread(target=search, args=(len(X), 1e7), daemon=True).start()
while threading.active_count() < 3:  # until the daemon has a helper for its fits
    time.sleep(0.01)
threading.Thread(target=search, args=(50, 1)).start()
"""
    ended = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120, check=False
    )
    assert (ended.returncode, ended.stdout) == (0, "5\n")
