"""The threads, instruction set, device and clock that a call runs on."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import NamedTuple, Self

from widemargin import _core
from widemargin._common import resources, threadpool
from widemargin._common.devices import describe_devices
from widemargin._version import __version__

AVAILABLE_SETS = tuple(isa.name for isa in sorted(_core.Isa) if _core.isa_is_available(isa))
MOST_THREADS = 1024
LARGEST_COUNT = 2**62  # the core counts in 64 bits
CACHE_MB_PER_THREAD = 256
MOST_AUTO_CACHE_MB = 4096
# Of the memory that a container has left. The rest is for the solver's copies and the model.
CACHE_FRACTION = 1 / 3
# The memory in use is judged by its peak, which may be long past. So this much counts as left.
LEAST_FRACTION_LEFT = 1 / 8


class Allotment(NamedTuple):
    """What this process may use."""

    cores: int
    threads: int  # by default
    memory: float
    isa: _core.Isa


@lru_cache(maxsize=16)
def allotment(surroundings: object) -> Allotment:
    """The argument, ``_core.surroundings()``, is quick to get and changes when the answer may."""
    name = os.environ.get("WIDEMARGIN_ISA", "").lower() or AVAILABLE_SETS[-1]
    if name not in AVAILABLE_SETS:
        raise ValueError(
            f"WIDEMARGIN_ISA is {name!r}, but this machine runs only {', '.join(AVAILABLE_SETS)}."
        )
    cores = resources.usable_cores()
    threads = min(cores, resources.requested_threads() or MOST_THREADS)
    fraction = threads / cores if resources.is_worker() else 1  # other workers have the rest
    return Allotment(cores, threads, fraction * resources.memory_limit(), _core.Isa[name])


def usable_cores() -> int:
    return allotment(_core.surroundings()).cores


def thread_count(n_jobs: int | None) -> int:
    return Context.start(n_jobs).threads


def cache_bytes(cache_size: float | str, threads: int) -> int:
    """The budget that ``cache_size`` stands for."""
    if not isinstance(cache_size, str):
        return int(min(float(cache_size) * 2**20, LARGEST_COUNT))
    wanted = min(CACHE_MB_PER_THREAD * threads, MOST_AUTO_CACHE_MB) * 2**20
    limit = allotment(_core.surroundings()).memory
    if wanted <= CACHE_FRACTION * LEAST_FRACTION_LEFT * limit:
        return wanted
    left = max(limit - resources.peak_memory(), LEAST_FRACTION_LEFT * limit)
    return int(min(wanted, CACHE_FRACTION * left))


# The n_jobs, deadline and on_progress that `limited` imposes on this thread.
_limits: ContextVar[tuple[int | None, float, Callable[[float, float], None] | None]]
_limits = ContextVar("limits", default=(None, math.inf, None))


@contextmanager
def limited(
    n_jobs: int | None = None,
    max_time: float = math.inf,
    on_progress: Callable[[float, float], None] | None = None,
) -> Iterator[None]:
    """Binds every call into the core on this thread, however deep in another's estimator."""
    jobs, deadline, watcher = _limits.get()
    deadline = min(deadline, time.monotonic() + max_time)
    token = _limits.set((n_jobs or jobs, deadline, on_progress or watcher))
    try:
        yield
    finally:
        _limits.reset(token)


class Context(NamedTuple):
    """What the core needs to know about one fit or prediction."""

    threads: int
    isa: _core.Isa
    deadline: float = math.inf
    on_progress: Callable[[float, float], None] | None = None
    device: str = "cpu"  # where kernel values are computed

    @classmethod
    def start(cls, n_jobs: int | None, max_time: float | None = None, device: str = "cpu") -> Self:
        cores, threads, _, isa = allotment(_core.surroundings())
        jobs, deadline, watcher = _limits.get()
        if (n_jobs := jobs or n_jobs) is not None:
            threads = int(min(n_jobs, MOST_THREADS) if n_jobs > 0 else max(cores + 1 + n_jobs, 1))
        if threadpool.limit is not None:  # it overrides OMP_NUM_THREADS, as it does for OpenMP
            threads = min(cores if n_jobs is None else threads, threadpool.limit)
        if max_time is not None:
            deadline = min(deadline, time.monotonic() + max_time)
        return cls(threads, isa, deadline, watcher, device)

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)


def show_config() -> None:
    """Print the instruction set, the thread count, the GPUs, and the versions for a bug report."""
    import platform
    from importlib.metadata import version  # slow to import

    print(f"widemargin {__version__}")
    print(
        f"instruction set: {Context.start(None).isa.name} (available: {', '.join(AVAILABLE_SETS)})"
    )
    print(f"threads: {thread_count(None)}")
    print("GPUs:", *describe_devices(), sep="\n  ")
    print(f"Python {platform.python_version()} on {platform.platform()}")
    names = "numpy", "scipy", "scikit-learn", *filter(sys.modules.get, ("torch", "triton"))
    print(", ".join(f"{name} {version(name)}" for name in names))
