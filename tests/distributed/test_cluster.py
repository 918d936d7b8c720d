"""widemargin.distributed on worker processes, which all tests here share."""

import os
import threading
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone

from tests.distributed.test_capped import assert_as_in_memory
from tests.support.oracle import assert_identical, assert_optimal
from tests.support.partitioned import cut, fit, use_small_batches
from tests.support.processes import linux_only
from tests.support.samples import blobs, targets_for
from widemargin import SVC, SVR, LinearSVC, LinearSVR, distributed

clusters = pytest.importorskip("dask.distributed")

# Rows sorted by label: partitions that are empty, hold one class, or hold two.
LENGTHS = [0, 100, 50, 0, 1, 199, 100, 0]


@pytest.fixture(scope="module")
def client():
    with (
        clusters.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health page, on any port
            env={"OMP_NUM_THREADS": "8"},
        ) as cluster,
        clusters.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def on_the_cluster(client, monkeypatch):
    use_small_batches(monkeypatch)
    client.wait_for_workers(2, timeout=60)
    with client.as_current():
        yield


def elsewhere(driver, number, part):
    assert os.getpid() != driver
    return part


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("estimator", [SVC(class_weight="balanced"), SVR()], ids=repr)
def test_the_optimum_over_empty_one_class_and_sorted_partitions(estimator, form):
    X, y = blobs(3, 150)
    y = targets_for(estimator, y)
    rows = cut(form(X), LENGTHS, partial(elsewhere, os.getpid()))
    model = distributed.fit(clone(estimator), rows, cut(y, LENGTHS))
    assert_optimal(model, X, y)
    np.testing.assert_array_equal(distributed.predict(model, rows), model.predict(form(X)))


@pytest.mark.parametrize("estimator", [LinearSVC(), LinearSVR()], ids=repr)
def test_linear_machines(estimator):
    X, y = blobs(3, 150)
    report = fit(clone(estimator), X, y, lengths=LENGTHS).report_
    assert set(report.status) == {"optimal"}
    expected = clone(estimator).set_params(tol=1e-9).fit(X, y).report_
    np.testing.assert_allclose(report.primal_objective, expected.primal_objective, estimator.tol)


def test_nan_in_one_partition():
    X, y = blobs(3, 150)
    X[200, 1] = np.nan
    model = SVC()
    with pytest.raises(ValueError, match="In partition 5: Input X contains NaN"):
        fit(model, X, y, lengths=LENGTHS)
    assert vars(model) == vars(SVC())


def threads_of_the_core():
    """It starts its threads on first need, and keeps them."""
    return len(os.listdir("/proc/self/task")) - threading.active_count()


@linux_only
def test_workers_start_no_threads_of_their_own(client):
    X, y = blobs(2, 20_000)
    X[:, 0] += 4 * y
    fit(SVC(), X[::1000], y[::1000])  # loads every library
    before = client.run(threads_of_the_core)
    model = fit(SVC(n_jobs=4), X, y, lengths=2)
    distributed.decision_function(model, cut(X, 2)).compute()
    assert client.run(threads_of_the_core) == before


def die_on_third_read(log, number, part):
    if number == 1:
        with log.open("a") as file:
            print(os.getpid(), file=file)
        if len(log.read_text().split()) == 3:
            os._exit(1)
    return part


def test_a_worker_killed_in_mid_fit(client, tmp_path):
    X, y = blobs(3, 150)
    log = tmp_path / "readers"
    model = distributed.fit(SVC(), cut(X, read=partial(die_on_third_read, log)), y)
    readers = list(map(int, log.read_text().split()))
    assert len(readers) > 4
    assert readers[2] not in client.run(os.getpid).values()
    assert_optimal(model, X, y)
    assert_identical(model, fit(SVC(), X, y))


def test_a_capped_model_is_the_one_in_memory():
    assert_as_in_memory(SVC, 2, tol=1e-4)
