"""Dask runs a task on each of a worker's threads, so a task starts no more."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

from threadpoolctl import threadpool_limits

from widemargin._common.context import Context


def task_run() -> Context:
    return Context.start(n_jobs=1)


class _OneBlasThread:
    """BLAS has one limit for the whole process, so the last task to leave restores it."""

    def __init__(self) -> None:
        self._lock, self._tasks, self._limit = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._tasks == 0:
                self._limit.enter_context(threadpool_limits(1, "blas"))
            self._tasks += 1
        try:
            yield
        finally:
            with self._lock:
                self._tasks -= 1
                if self._tasks == 0:
                    self._limit.close()


one_blas_thread = _OneBlasThread()
