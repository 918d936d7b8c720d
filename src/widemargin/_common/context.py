"""The threads, instruction set and clock that a call runs on."""

import math
import os
import platform
import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import joblib

from widemargin import _core
from widemargin._version import __version__

AVAILABLE_SETS = tuple(isa.name for isa in sorted(_core.Isa) if _core.isa_is_available(isa))
MOST_THREADS = 1024
LARGEST_COUNT = 2**62  # the core counts in 64 bits
CACHE_MB_PER_THREAD = 256
MOST_AUTO_CACHE_MB = 4096


def instruction_set() -> str:
    name = os.environ.get("WIDEMARGIN_ISA", "").lower() or AVAILABLE_SETS[-1]
    if name not in AVAILABLE_SETS:
        raise ValueError(
            f"WIDEMARGIN_ISA is {name!r}, but this machine runs only {', '.join(AVAILABLE_SETS)}."
        )
    return name


@cache
def _cores_within_quota() -> int:
    """Knows of container limits, but is too slow to ask at each prediction."""
    return int(joblib.cpu_count())


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return min(len(os.sched_getaffinity(0)), _cores_within_quota())
    return _cores_within_quota()


def thread_count(n_jobs: int | None) -> int:
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return min(usable_cores(), (limit.isdecimal() and int(limit)) or MOST_THREADS)
    return int(min(n_jobs, MOST_THREADS) if n_jobs > 0 else max(usable_cores() + 1 + n_jobs, 1))


def cache_bytes(cache_size: float | str, threads: int) -> int:
    """The budget that ``cache_size`` stands for."""
    if isinstance(cache_size, str):
        cache_size = min(CACHE_MB_PER_THREAD * threads, MOST_AUTO_CACHE_MB)
    return int(min(float(cache_size) * 2**20, LARGEST_COUNT))


class Context(NamedTuple):
    """What the core needs to know about one fit or prediction."""

    threads: int
    isa: _core.Isa
    deadline: float = math.inf
    on_progress: Callable[[int, float], None] | None = None

    @classmethod
    def start(
        cls,
        n_jobs: int | None,
        max_time: float | None = None,
        on_progress: Callable[[int, float], None] | None = None,
    ) -> "Context":
        deadline = math.inf if max_time is None else time.monotonic() + max_time
        return cls(thread_count(n_jobs), _core.Isa[instruction_set()], deadline, on_progress)

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)


def show_config() -> None:
    """Print the instruction set and thread count in use, and the versions for a bug report."""
    from importlib.metadata import version  # slow to import

    print(f"widemargin {__version__}")
    print(f"instruction set: {instruction_set()} (available: {', '.join(AVAILABLE_SETS)})")
    print(f"threads: {thread_count(None)}")
    print(f"Python {platform.python_version()} on {platform.platform()}")
    print(", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn")))
