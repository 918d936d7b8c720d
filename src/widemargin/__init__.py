"""Fast, exact support vector machines with scikit-learn's interface."""

from importlib import import_module
from types import ModuleType

from widemargin import io
from widemargin._classifiers import SVC, NuSVC
from widemargin._config import show_config
from widemargin._linear_classifier import LinearSVC
from widemargin._linear_regressor import LinearSVR
from widemargin._one_class import OneClassSVM
from widemargin._regressors import SVR, NuSVR
from widemargin._report import NotSeparableError
from widemargin._search import PathSearchCV
from widemargin._version import __version__

__all__ = [
    "SVC",
    "SVR",
    "LinearSVC",
    "LinearSVR",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "PathSearchCV",
    "__version__",
    "io",
    "show_config",
]


def __getattr__(name: str) -> ModuleType:
    """The modules that need an extra are imported on first use."""
    if name in ("plot", "distributed"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
