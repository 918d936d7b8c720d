"""The cores and memory that this process was given."""

import ctypes
import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from widemargin import _core

if LINUX := sys.platform == "linux":
    import resource

ROOT = Path("/")
# With any of these, an OpenMP runtime may pin the main thread as it loads.
PINNING_VARIABLES = ("OMP_PLACES", "OMP_PROC_BIND", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")


def usable_cores() -> int:
    """Those that the process may run on, within its container's quota."""
    cores = len(_given_cpus()) if LINUX else os.cpu_count() or 1
    for group in _control_groups("cpu"):
        quota = _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota) == 2:  # so many microseconds in each period
            cores = min(cores, math.ceil(quota[0] / quota[1]))
    return cores


def memory_limit() -> float:
    """The container's, in bytes; infinite if there is none."""
    names = "memory.max", "memory.high", "memory.limit_in_bytes"
    limits = (limit for group in _control_groups("memory") for limit in _numbers(group, *names))
    return min(limits, default=math.inf)


def peak_memory() -> int:
    """The most bytes that the process has held. Only Linux has a limit to compare it with."""
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss if LINUX else 0


def requested_threads() -> int | None:
    """OMP_NUM_THREADS, as set by the user, or by joblib or Dask for a worker."""
    text = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if not text.isdecimal() or (text == "1" and _is_left_by_dask()):
        return None
    return int(text) or None


def is_worker() -> bool:
    """Whether multiprocessing, joblib or Dask started this process."""
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and multiprocessing.parent_process() is not None


def _is_left_by_dask() -> bool:
    """To pass variables to its workers, Dask sets them in the process that starts the workers.

    It keeps those that exist. It adds the others in order, MALLOC_TRIM_THRESHOLD_ first, and
    ``os.environ`` remembers the order.
    """
    names = list(os.environ)
    if "MALLOC_TRIM_THRESHOLD_" not in names[: names.index("OMP_NUM_THREADS")]:
        return False
    if "distributed.nanny" not in sys.modules:
        return False
    if sys.modules["multiprocessing"].current_process().name.startswith("Dask"):
        return False
    return "\0OMP_NUM_THREADS=" not in "\0" + _text(ROOT / "proc/self/environ")  # as at the start


def _given_cpus() -> set[int]:
    """A thread that OpenMP has pinned has one of its places. Together, they are what was given."""
    cpus = os.sched_getaffinity(0)
    if any(map(os.environ.get, PINNING_VARIABLES)) and cpus in (places := list(_openmp_places())):
        cpus = cpus.union(*places)
        _core.note_thread_pinned(sorted(cpus))
    return cpus


def _openmp_places() -> Iterator[set[int]]:
    from threadpoolctl import ThreadpoolController  # slow to import, and seldom needed

    for controller in ThreadpoolController().select(user_api="openmp").lib_controllers:
        runtime = controller.dynlib
        for place in range(getattr(runtime, "omp_get_num_places", int)()):  # since OpenMP 4.5
            cpus = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
            runtime.omp_get_place_proc_ids(place, cpus)
            yield set(cpus)


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of the process's Linux control group and its ancestors, in either version."""
    for line in _text(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = PurePosixPath(path.lstrip("/"))
            mount = ROOT / "sys/fs/cgroup" / (controller if controllers else "")
            yield from (mount / folder for folder in (group, *group.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """No limit is written as "max" or -1, and gives no number."""
    return [int(word) for name in files for word in _text(group / name).split() if word.isdecimal()]


def _text(path: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(path.read_bytes())
    return ""
