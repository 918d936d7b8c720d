"""Lets threadpoolctl list and limit our threads. It loads neither NumPy nor the estimators."""

from importlib import import_module
from importlib.util import find_spec
from os.path import basename

from widemargin._version import __version__

# What threadpool_limits has set, for the whole process.
limit: int | None = None


class _NoLimit(int):
    """Marks the default count. threadpoolctl ends a limit by setting it again, which lifts ours."""


def register() -> None:
    import ctypes

    import threadpoolctl

    spec = find_spec("widemargin._core")
    if spec is None or spec.origin is None:
        raise ImportError("widemargin's core is not built: install the package with pip.")
    path = spec.origin
    ctypes.CDLL(path)  # threadpoolctl sees only the libraries that are loaded

    class Controller(threadpoolctl.LibController):
        user_api = internal_api = "widemargin"
        filename_prefixes = (basename(path).lower(),)
        check_symbols = ("widemargin_core",)

        def get_num_threads(self) -> int:
            return limit or _NoLimit(import_module("widemargin._common.context").thread_count(None))

        def set_num_threads(self, num_threads: int) -> None:
            global limit
            limit = None if isinstance(num_threads, _NoLimit) else max(num_threads, 1)

        def get_version(self) -> str:
            return __version__

    threadpoolctl.register(Controller)
