"""Timing, memory and isolation for the benchmarks."""

import multiprocessing
import time
from pathlib import Path

STATUS = Path("/proc/self/status")


def best_time(call, seconds=0.5):
    """The least time of as many calls as fit in `seconds`, and the last result."""
    times = []
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def _megabytes(field):
    line = next(line for line in STATUS.read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def peak_memory(call):
    """How far the call raises resident memory, in MB (NaN except on Linux), and its result."""
    if not STATUS.exists():
        return float("nan"), call()
    Path("/proc/self/clear_refs").write_text("5")
    before = _megabytes("VmRSS")
    result = call()
    return _megabytes("VmHWM") - before, result


def in_fresh_process(function, *arguments, timeout=None):
    """function(*arguments), away from other libraries' threads and memory; None if out of time."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(function, arguments).get(timeout)
        except multiprocessing.TimeoutError:
            return None
