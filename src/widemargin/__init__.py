"""Fast, exact support vector machines with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from widemargin import _moved
from widemargin._common import imports as _imports
from widemargin._common import threadpool as _threadpool
from widemargin._version import __version__

if TYPE_CHECKING:
    from widemargin import io
    from widemargin._common.context import show_config
    from widemargin._common.report import NotSeparableError
    from widemargin._estimators.machines import (
        SVC,
        SVR,
        LinearSVC,
        LinearSVR,
        NuSVC,
        NuSVR,
        OneClassSVM,
    )
    from widemargin._explain.explanation import Explanation, explain
    from widemargin._interop.patch import l1_min_c, patch_sklearn, unpatch_sklearn
    from widemargin._search.estimator import PathSearchCV

__all__ = [
    "SVC",
    "SVR",
    "Explanation",
    "LinearSVC",
    "LinearSVR",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "PathSearchCV",
    "__version__",
    "explain",
    "io",
    "l1_min_c",
    "patch_sklearn",
    "show_config",
    "unpatch_sklearn",
]

# Each name is imported on first use. So the command line starts without scikit-learn, and a module
# that cannot load, for want of an extra, breaks no other.
_SUBMODULES = ("io", "plot", "distributed")
_HOMES = {
    "_estimators.machines": "SVC SVR LinearSVC LinearSVR NuSVC NuSVR OneClassSVM",
    "_search.estimator": "PathSearchCV",
    "_explain.explanation": "Explanation explain",
    "_interop.patch": "l1_min_c patch_sklearn unpatch_sklearn",
    "_common.report": "NotSeparableError",
    "_common.context": "show_config",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names.split():
            return globals().setdefault(name, getattr(import_module(f"{__name__}.{home}"), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


_moved.install()
# Neither package has entry points, and both take time to import.
_imports.after_import("threadpoolctl", _threadpool.register)
_imports.after_import(
    "skl2onnx",
    lambda: import_module("widemargin.io._onnx.converter"),
    # Its own converters must get the classes whose private parts they read.
    around=lambda: import_module("widemargin._interop.patch").lifted(),
)
