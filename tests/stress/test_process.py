"""Which threads and memory the process was given, and how it exits."""

import os

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import widemargin
from tests.support.processes import linux_only, run_python
from widemargin._common import context, resources

several_cores = pytest.mark.skipif(context.usable_cores() < 2, reason="needs two cores")
CORES = str(context.usable_cores())
IMPORT = "from widemargin._common.context import thread_count\n"


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)
    context.allotment.cache_clear()
    yield
    context.allotment.cache_clear()


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(resources, "usable_cores", lambda: 8)


@pytest.mark.parametrize(
    ("n_jobs", "omp", "expected"),
    [(None, "", 8), (None, "3", 3), (None, "2,4", 2), (None, "99", 8), (-1, "3", 8), (-2, "", 7)],
)
def test_thread_count(n_jobs, omp, expected, monkeypatch, eight_cores):
    monkeypatch.setenv("OMP_NUM_THREADS", omp)
    assert context.thread_count(n_jobs) == expected


def test_threadpoolctl_lists_and_limits_our_threads(eight_cores, monkeypatch):
    def counts():
        (ours,) = (pool for pool in threadpool_info() if pool["user_api"] == "widemargin")
        assert ours["version"] == widemargin.__version__
        return [ours["num_threads"], *map(context.thread_count, (None, 2, 20))]

    with threadpool_limits(3):
        with threadpool_limits(1, "widemargin"):
            assert counts() == [1, 1, 1, 1]
        with threadpool_limits(1, "blas"):
            assert counts() == [3, 3, 2, 3]
    assert counts() == [8, 8, 2, 20]
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    assert counts() == [5, 5, 2, 20]


@linux_only
@pytest.mark.parametrize("imports", ["threadpoolctl, widemargin", "widemargin, threadpoolctl"])
def test_a_limit_set_before_the_first_estimator_is_loaded_holds(imports):
    output = run_python(
        f"""
        import os, sys, {imports}
        assert "numpy" not in sys.modules
        with threadpoolctl.threadpool_limits(1):
            import numpy as np
            X, model = np.random.default_rng(0).normal(size=(3000, 20)), widemargin.SVC(n_jobs=3)
            before = len(os.listdir("/proc/self/task"))
            model.fit(X, X[:, 0] > 0)
            print(len(os.listdir("/proc/self/task")) - before)
        model.fit(X, X[:, 0] > 0)
        print(len(os.listdir("/proc/self/task")) - before)
        """,
        prelude="",
    )
    assert output.split() == ["0", "2"]


@several_cores
@pytest.mark.parametrize(
    ("environment", "before", "expected"),
    [
        pytest.param({}, "", CORES, id="Dask first"),
        pytest.param({}, IMPORT + "thread_count(None)", CORES, id="widemargin first"),
        pytest.param({}, "os.environ['OMP_NUM_THREADS'] = '1'", "1", id="the script's limit"),
        pytest.param(
            {"MALLOC_TRIM_THRESHOLD_": "0", "OMP_NUM_THREADS": "1"},
            "",
            "1",
            id="the shell's limit",
            marks=linux_only,
        ),
    ],
)
def test_a_dask_client_limits_only_its_workers(environment, before, expected):
    pytest.importorskip("dask.distributed")
    code = f"""
import os
{before}
from dask.distributed import Client
with Client(
    n_workers=1, host="127.0.0.1", dashboard_address=None,
    scheduler_kwargs={{"dashboard_address": "127.0.0.1:0"}},
) as client:
    {IMPORT}
    print(os.environ["OMP_NUM_THREADS"], client.submit(thread_count, None).result())
    print(thread_count(None))
print(thread_count(None))
"""
    assert run_python(code, prelude="", **environment).split() == ["1", "1", expected, expected]


@several_cores
def test_joblibs_workers_share_the_cores():
    code = f"""{IMPORT}from joblib import Parallel, delayed
print(*Parallel(2)([delayed(thread_count)(None)]))"""
    assert int(run_python(code, prelude="")) == int(CORES) // 2


@linux_only
@several_cores
@pytest.mark.parametrize("first", ["", IMPORT + "thread_count(None)"], ids=["OpenMP", "widemargin"])
@pytest.mark.parametrize("taskset", [False, True])
def test_openmps_pin_on_the_main_thread_holds_none_of_ours(first, taskset):
    given = sorted(os.sched_getaffinity(0))[-1 if taskset else 0 :]
    code = f"""
import os, threading
os.sched_setaffinity(0, {given})
{first}
import numpy as np, sklearn
{IMPORT}
from widemargin import SVC
X = np.random.default_rng(0).normal(size=(3000, 20))
others = set(os.listdir("/proc/self/task"))
SVC(n_jobs=3).fit(X, X[:, 0] > 0)
ours = set(os.listdir("/proc/self/task")) - others
masks = [os.sched_getaffinity(int(thread)) for thread in ours]

def fit():
    SVC(n_jobs=1).fit(X[:50], X[:50, 0] > 0)
    masks.append(os.sched_getaffinity(0))

thread = threading.Thread(target=fit)
thread.start()
thread.join()
print(len(os.sched_getaffinity(0)), thread_count(None), masks == [set({given})] * 3)
"""
    output = run_python(code, prelude="", OMP_PLACES="threads")
    assert output.split() == ["1", "1" if taskset else CORES, "True"]


@linux_only
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/pod/job",
            {
                "pod/job/memory.max": "max",
                "pod/memory.max": 700 << 20,
                "pod/job/cpu.max": "250000 100000",
                "cpu.max": "max 100000",
            },
        ),
        (
            "4:memory:/as/the/host/sees/it\n1:cpu,cpuacct:/job\n0::/",
            {
                "memory/memory.limit_in_bytes": 700 << 20,
                "cpu/job/cpu.cfs_quota_us": 250000,
                "cpu/job/cpu.cfs_period_us": 100000,
                "cpu/cpu.cfs_quota_us": -1,
                "cpu/cpu.cfs_period_us": 100000,
            },
        ),
    ],
    ids=["cgroup 2", "cgroup 1"],
)
def test_a_containers_limits(membership, files, tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "ROOT", tmp_path)
    monkeypatch.setattr(resources, "peak_memory", lambda: 100 << 20)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    assert (context.thread_count(None), context.cache_bytes("auto", 3)) == (64, 768 << 20)

    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    context.allotment.cache_clear()
    assert (context.thread_count(None), context.cache_bytes("auto", 3)) == (3, 200 << 20)
    assert context.cache_bytes(1000, 3) == 1000 << 20

    monkeypatch.setattr(resources, "is_worker", lambda: True)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert context.cache_bytes("auto", 1) == pytest.approx((700 / 3 - 100) / 3 * 2**20)


@pytest.mark.parametrize(
    "work",
    [
        "SVC(C=1e4, verbose=True, n_jobs=2).fit(X, y)",
        "SVC(C=1e4, kernel=lambda A, B: time.sleep(0.01) or A @ B.T).fit(X, y)",
        "SVC(n_jobs=2).fit(X[:500], y[:500]).predict(X[:500])",
    ],
    ids=["progress", "callable kernel", "short calls"],
)
def test_a_fit_in_a_daemon_thread_leaves_the_exit_status_alone(work):
    code = f"""
        X, y = noise(50_000)
        started = threading.Event()

        def keep_working():
            SVC(verbose=True).fit(X[:50], y[:50])
            started.set()
            while True:
                {work}

        class SlowToGo:  # keeps Python finalising while the thread asks for the GIL
            def __del__(self, sleep=time.sleep):
                sleep(0.3)

        sys.modules["slow"] = SlowToGo()
        threading.Thread(target=keep_working, daemon=True).start()
        started.wait()
        time.sleep(0.3)
        sys.exit(7)
    """
    run_python(code, status=7)
