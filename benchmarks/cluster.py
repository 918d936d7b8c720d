"""widemargin.distributed on a local cluster: time, passes, traffic and the driver's memory.

The rows are drawn afresh whenever a partition is read, so they are never all in memory. "moved" is
all traffic on the loopback interface, which needs Linux. The driver also hosts Dask's scheduler.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import psutil
from dask.distributed import Client, LocalCluster

from widemargin import SVC, SVR, LinearSVC, LinearSVR, distributed

FEATURES = 20
PARTITION_ROWS = 100_000


def clusters(rng, X, distance):
    """Two classes of two clusters each, crosswise, so that no hyperplane separates them."""
    corners = rng.integers(2, size=(len(X), 2))
    X[:, :2] += distance * (corners - 0.5)
    return corners[:, 0] ^ corners[:, 1]


def wave(rng, X):
    return np.sin(X[:, 0] / 2) + rng.uniform(-0.1, 0.1, len(X))


def plane(rng, X):
    return X[:, :5].sum(axis=1) + rng.normal(size=len(X))


JOBS = {
    "svc": (SVC(), lambda rng, X: clusters(rng, X, 9)),
    "svc-overlap": (SVC(), lambda rng, X: clusters(rng, X, 5.5)),
    "svr": (SVR(epsilon=0.3), wave),
    "linear-svc": (LinearSVC(), lambda rng, X: plane(rng, X) > 0),
    "linear-hinge": (LinearSVC(loss="hinge"), lambda rng, X: plane(rng, X) > 0),
    "linear-svr": (LinearSVR(), plane),
}


def read_partition(job, number, log):
    """The features and then the target. Each read adds a byte to the log."""
    with log.open("ab") as file:
        file.write(b".")
    rng = np.random.default_rng(number)
    table = rng.standard_normal((PARTITION_ROWS, FEATURES + 1))
    table[:, -1] = JOBS[job][1](rng, table[:, :-1])
    return table


def generate(job, rows, log):
    shape = PARTITION_ROWS, FEATURES + 1
    parts = [dask.delayed(read_partition)(job, n, log) for n in range(rows // PARTITION_ROWS)]
    return da.concatenate([da.from_delayed(part, shape, float) for part in parts])


def loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def fit_on_cluster(model, table, workers):
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        client.run(exec, "import widemargin.distributed")
        sent, start = loopback_bytes(), time.perf_counter()
        distributed.fit(model, table[:, :-1], table[:, -1])
        return time.perf_counter() - start, loopback_bytes() - sent


def fit_in_memory(model, table):
    X, y = dask.compute(table[:, :-1], table[:, -1])
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start, 0


def measure(job, rows, arguments):
    model = JOBS[job][0].set_params(verbose=arguments.verbose)
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "reads")
        table = generate(job, rows, log)
        if arguments.in_memory:
            seconds, moved = fit_in_memory(model, table)
        else:
            seconds, moved = fit_on_cluster(model, table, arguments.workers)
        passes = log.stat().st_size / table.numblocks[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    support = len(model.support_) if hasattr(model, "support_") else "-"
    return (
        f"{job:13}{rows:11}{support:>9}{seconds:8.1f}{passes:8.1f}{moved / 1e6:10.0f}"
        f"{peak / 1e6:11.0f}  {model.report_.status[0]:9}{model.report_.primal_objective[0]:.7g}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["svc"])
    parser.add_argument("--millions", nargs="+", type=int, default=[1, 10], help="of rows")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--in-memory", action="store_true", help="time the ordinary fit instead")
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    print(
        f"{'job':13}{'rows':>11}{'support':>9}{'fit s':>8}{'passes':>8}{'moved MB':>10}"
        f"{'driver MB':>11}  {'status':9}objective"
    )
    for job in arguments.jobs:
        for millions in arguments.millions:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                print(fresh.submit(measure, job, millions * 10**6, arguments).result(), flush=True)


if __name__ == "__main__":
    main()
