"""Exact training and lazy prediction on Dask arrays and DataFrames. Needs the extra ``dask``."""

try:
    import dask  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "widemargin.distributed needs Dask: pip install 'widemargin[dask]'"
    ) from error

from widemargin.distributed._fitting import fit
from widemargin.distributed._prediction import decision_function, predict

__all__ = ["decision_function", "fit", "predict"]
