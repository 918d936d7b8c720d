"""Lazy prediction."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from dask.delayed import delayed

from widemargin._common.types import Data
from widemargin._estimators.base import BaseMachine
from widemargin.distributed._partitions import (
    as_csr,
    check_collection,
    check_device,
    has_index,
    whole_rows,
)


def predict(model: BaseMachine, X: Data) -> Any:
    """Return ``model.predict(X)`` as a lazy Dask collection.

    Parameters
    ----------
    model : estimator
        Any fitted widemargin machine, however it was trained.
    X : Dask array or DataFrame of shape (n_samples, n_features)
        Rows, in dense or sparse chunks.

    Returns
    -------
    Dask array or Series of shape (n_samples,)
        Labels or quantities. From a DataFrame, a Series with its index and partitions.
    """
    return _map_rows(model, "predict", X)


def decision_function(model: BaseMachine, X: Data) -> Any:
    """Return ``model.decision_function(X)`` as a lazy Dask collection.

    Parameters
    ----------
    model : estimator
        Any fitted widemargin machine that has that method, however it was trained.
    X : Dask array or DataFrame of shape (n_samples, n_features)
        Rows, in dense or sparse chunks.

    Returns
    -------
    Dask array, Series or DataFrame of shape (n_samples,) or (n_samples, n_columns)
        Decision values. From a DataFrame, they have its index and partitions.
    """
    return _map_rows(model, "decision_function", X)


def _map_rows(model: BaseMachine, method: str, X: Data) -> Any:
    if not isinstance(model, BaseMachine):
        raise TypeError(f"model must be a widemargin machine, not {type(model).__name__}.")
    check_device(model)
    check_collection(X)
    # A copy, so that a later fit leaves the result alone; with one thread for each task.
    function = getattr(copy(model).set_params(n_jobs=1), method)
    shared = delayed(partial(function), traverse=False)  # so that it is sent only once
    # Dask needs the result's type. This also fails now if the model is unfitted, or X too wide.
    if has_index(X):
        import pandas as pd

        values = function(pd.DataFrame(0.0, [0], X.columns))
        meta = (pd.Series(values) if values.ndim == 1 else pd.DataFrame(values)).iloc[:0]
        return X.map_partitions(_on_frame, shared, meta=meta.set_axis(X._meta.index), empty=meta)
    values = function((sp.csr_array if sp.issparse(X._meta) else np.zeros)((1, X.shape[1])))
    meta = values.reshape(1, -1)[:0]
    chunks = X.chunks[0], meta.shape[1:]
    result = whole_rows(X).map_blocks(_on_chunk, shared, chunks=chunks, meta=meta, empty=meta)
    return result[:, 0] if values.ndim == 1 else result


def _on_frame(frame: Any, function: Callable[[Data], Any], empty: Any) -> Any:
    return type(empty)(function(frame) if len(frame) else empty, frame.index)


def _on_chunk(X: Data, function: Callable[[Data], Any], empty: Any) -> Any:
    return function(as_csr(X)).reshape(X.shape[0], -1) if X.shape[0] else empty
