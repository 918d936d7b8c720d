"""PathSearchCV on threads, processes and a Dask cluster."""

import os
import time

import joblib
import numpy as np
import pytest
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support.searches import assert_same_results, mixed_blobs
from widemargin import SVC, LinearSVC, PathSearchCV
from widemargin._common.context import cache_bytes, thread_count

GRID = {"C": [0.1, 1, 10], "gamma": [0.1, 1]}


def whereabouts(grid=GRID, machine=None, pid=os.getpid, **options):
    """The processes that the fits ran in, and the numbers of threads that they had."""
    scoring = {
        "process": lambda model, X, y: pid(),
        "threads": lambda model, X, y: model.n_jobs,
    }
    search = PathSearchCV(machine or SVC(), grid, scoring=scoring, refit=False, **options)
    results = search.fit(*mixed_blobs()).cv_results_
    return [
        {score for fold in range(search.n_splits_) for score in results[f"split{fold}_test_{name}"]}
        for name in scoring
    ]


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
        ) as local,
        distributed.Client(local) as client,
    ):
        yield client


def test_by_default_the_fits_divide_this_process_s_threads():
    assert whereabouts(n_jobs=4) == [{os.getpid()}, {1}]
    assert whereabouts({}, cv=2, n_jobs=4) == [{os.getpid()}, {2}]
    assert whereabouts({}, SVC(n_jobs=6), cv=2) == [{os.getpid()}, {3}]
    with joblib.parallel_config(n_jobs=8):
        assert whereabouts({}, cv=2) == [{os.getpid()}, {4}]


@pytest.mark.parametrize("size", ["auto", 100])
def test_the_fits_divide_one_cache(size):
    def megabytes(model, X, y):
        return model.cache_size

    search = PathSearchCV(SVC(cache_size=size), GRID, scoring=megabytes, n_jobs=30)
    assert search.fit(*mixed_blobs()).best_score_ == pytest.approx(
        cache_bytes(size, 30) / 30 / 2**20
    )
    assert search.best_estimator_.cache_size == size


def test_the_refit_keeps_to_the_search_s_threads():
    class Watched(SVC):
        def fit(self, X, y):
            self.threads_ = thread_count(self.n_jobs)
            return super().fit(X, y)

    best = PathSearchCV(Watched(), {}, n_jobs=5).fit(*mixed_blobs()).best_estimator_
    assert (best.threads_, best.n_jobs) == (5, None)


def test_dask_workers_take_the_folds_on_one_thread_a_slot(cluster, tmp_path):
    def pid_once_both_are_busy():  # or one worker could finish before the other begins
        (tmp_path / str(os.getpid())).touch()
        while len(list(tmp_path.iterdir())) < 2 and time.time() < deadline:
            time.sleep(0.01)
        return os.getpid()

    deadline = time.time() + 60
    with joblib.parallel_config(backend="dask"):
        processes, threads = whereabouts(GRID, SVC(n_jobs=8), pid_once_both_are_busy, cv=10)
    assert processes == set(cluster.run(os.getpid).values())
    assert threads == {1}


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (SVC(), GRID),
        (make_pipeline(StandardScaler(), SVC()), None),
        (make_pipeline(StandardScaler(), LinearSVC(tol=1e-9)), {"linearsvc__C": [0.1, 1, 10]}),
    ],
)
def test_dask_gives_the_same_results(estimator, grid):
    X, y = mixed_blobs()
    here = PathSearchCV(estimator, grid, cv=3).fit(X, y)
    with joblib.parallel_config(backend="dask"):
        there = PathSearchCV(estimator, grid, cv=3).fit(X, y)
    assert_same_results(here, there, 0)
    assert here.summary() == there.summary()


@pytest.mark.usefixtures("cluster")
@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_a_failure_on_a_worker_reaches_the_caller():
    with joblib.parallel_config(backend="dask"), pytest.warns(FitFailedWarning, match="C=-1"):
        search = PathSearchCV(SVC(), {"C": [-1, 1]}).fit(*mixed_blobs())
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False]


def test_joblib_processes():
    with joblib.parallel_config(backend="loky"):
        processes, threads = whereabouts(n_jobs=2)
    assert os.getpid() not in processes
    assert threads == {1}
