"""Fast, exact support vector machines with scikit-learn's interface."""

from widemargin import io
from widemargin._classifiers import SVC, NuSVC
from widemargin._config import show_config
from widemargin._linear_classifier import LinearSVC
from widemargin._linear_regressor import LinearSVR
from widemargin._one_class import OneClassSVM
from widemargin._regressors import SVR, NuSVR
from widemargin._report import NotSeparableError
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
    "__version__",
    "io",
    "show_config",
]
