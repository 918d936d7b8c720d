"""Lazy prediction."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from widemargin._common.rows import row_count
from widemargin._common.types import Data
from widemargin._estimators.base import BaseMachine
from widemargin.distributed._partitions import Block, blank_row, map_blocks, row_blocks


def predict(model: BaseMachine, X: Data) -> da.Array:
    """Return ``model.predict(X)`` as a lazy Dask array.

    Parameters
    ----------
    model : estimator
        Any fitted widemargin machine, however it was trained.
    X : Dask array or DataFrame of shape (n_samples, n_features)
        Rows, in dense or sparse chunks.

    Returns
    -------
    dask.array.Array of shape (n_samples,)
        Labels or quantities. From a DataFrame, its length is unknown until it is computed.
    """
    return _map_rows(model, "predict", X)


def decision_function(model: BaseMachine, X: Data) -> da.Array:
    """Return ``model.decision_function(X)`` as a lazy Dask array.

    Parameters
    ----------
    model : estimator
        Any fitted widemargin machine that has that method, however it was trained.
    X : Dask array or DataFrame of shape (n_samples, n_features)
        Rows, in dense or sparse chunks.

    Returns
    -------
    dask.array.Array of shape (n_samples,) or (n_samples, n_columns)
        Decision values. From a DataFrame, its length is unknown until it is computed.
    """
    return _map_rows(model, "decision_function", X)


def _map_rows(model: BaseMachine, method: str, X: Data) -> da.Array:
    if not isinstance(model, BaseMachine):
        raise TypeError(f"model must be a widemargin machine, not {type(model).__name__}.")
    blocks, lengths = row_blocks(X)
    # A copy, so that a later fit leaves the result alone; with one thread for each task.
    function = getattr(copy(model).set_params(n_jobs=1), method)
    empty = function(blank_row(X))[:0]  # also fails now if the model is unfitted, or X too wide
    tasks = map_blocks(partial(_apply, function, empty), blocks)
    parts = [
        da.from_delayed(task, (rows, *empty.shape[1:]), meta=empty)
        for task, rows in zip(tasks, lengths, strict=True)
    ]
    result: da.Array = da.concatenate(parts)
    return result


def _apply(function: Callable[[Data], Any], empty: NDArray[Any], block: Block) -> NDArray[Any]:
    return np.asarray(function(block.X)) if row_count(block.X) > 0 else empty
