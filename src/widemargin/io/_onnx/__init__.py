"""Export to ONNX, which is optional and imported only here."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from widemargin._common.types import Data
from widemargin._interop.pipelines import Stages

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(model: Any, X: Data = None, *, dtype: DTypeLike = np.float32) -> "ModelProto":
    """Return a fitted machine or Pipeline as an ONNX model. Needs the extra ``onnx``.

    The machine's graph uses standard operators only, and computes in float64.

    Parameters
    ----------
    model : estimator
        A fitted machine with any kernel but a callable, a Pipeline that ends in one, or a search
        around either. skl2onnx converts the transformers.
    X : {array-like, sparse matrix, DataFrame}, default=None
        Typical rows, on which the converted transformers are checked. Needed for text, and if a
        ``ColumnTransformer`` was fitted on a DataFrame. Each column of that is an input of its own
        name, of shape (n_samples, 1).
    dtype : {numpy.float32, numpy.float64}, default=numpy.float32
        The type of the numeric inputs, in which the transformers compute.

    Returns
    -------
    onnx.ModelProto
        Its input ``X`` is rows. Its outputs are ``predictions``, as from ``predict``; ``scores``,
        as from ``decision_function`` (for a regressor, the predictions again); and, with
        ``probability=True``, ``probabilities``.

    Raises
    ------
    ValueError
        If the converted transformers change the scores, as float32 does to a timestamp.
    """
    stages = Stages.of(model)
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}.")
    for package in ("onnx", "skl2onnx", "onnxruntime") if stages.transformers else ("onnx",):
        if find_spec(package) is None:
            raise ImportError(f"to_onnx needs {package}: install widemargin's extra 'onnx'.")
    from widemargin.io._onnx.model import export

    return export(stages, X, np.dtype(dtype))
