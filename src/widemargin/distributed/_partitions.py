"""Dask collections as aligned partitions, and one pass over them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from dask.delayed import Delayed, delayed

from widemargin._common.context import Context
from widemargin._common.rows import row_count, take_rows
from widemargin._common.sparse import dense
from widemargin._common.types import Data, Ints

T = TypeVar("T")

# How many partial results one task merges, and so holds at a time.
FAN_IN = 8


class Partition(NamedTuple):
    """One partition, as the user's collections give it."""

    number: int
    X: Data
    y: Any
    sample_weight: Any


def task_context() -> Context:
    """Dask runs a task on each of a worker's threads, so a task starts no more."""
    return Context.start(n_jobs=1)


def has_index(values: Any) -> bool:
    """Whether it is a DataFrame or a Series, without importing pandas, which arrays do not need."""
    return hasattr(values, "loc")


def check_device(machine: Any) -> None:
    if (device := getattr(machine, "device", "cpu")) != "cpu":
        raise ValueError(
            f"device={device!r} is not supported by widemargin.distributed, whose workers use the "
            'CPU. Call set_params(device="cpu") first.'
        )


def check_collection(X: Data) -> None:
    if not (isinstance(X, da.Array) or (is_dask_collection(X) and has_index(X))):
        raise TypeError(
            f"X must be a Dask array or DataFrame, not {type(X).__name__}. For data in memory, "
            "use the estimator's own methods."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, rows and features, but it has {X.ndim}.")
    if np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns; call X.compute_chunk_sizes().")


def _row_blocks(values: Any) -> tuple[list[Delayed], tuple[float, ...]]:
    """The partitions of whole rows, and their lengths: NaN where Dask does not know them.

    Optimised one by one, X and y would each read a shared source, and cut it differently.
    """
    if has_index(values):
        blocks = list(values.to_delayed(optimize_graph=False))
        return blocks, (np.nan,) * len(blocks)
    return list(whole_rows(values).to_delayed(optimize_graph=False).ravel()), values.chunks[0]


def whole_rows(array: Any) -> Any:
    return array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array


def as_csr(X: Data) -> Data:
    """If it is sparse: in one of SciPy's formats, or COO from the package `sparse`."""
    return X.tocsr() if hasattr(type(X), "tocsr") else X


class Partitions:
    def __init__(self, X: Data, y: Any, sample_weight: Any) -> None:
        check_collection(X)
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        self._X, self._lengths = _row_blocks(X)
        self._y = self._aligned(y, "y")
        self._weights = [sample_weight] * len(self)
        if not (sample_weight is None or np.isscalar(sample_weight)):
            self._weights = self._aligned(sample_weight, "sample_weight")

    def __len__(self) -> int:
        return len(self._X)

    def reduce(self, visit: Callable[[Partition], T | None], merge: Callable[[list[T]], T]) -> T:
        """Read the data once. Workers merge the results that are not None, in a fixed order."""
        shared = delayed(partial(visit), traverse=False)  # it may hold a model, so it is sent once
        blocks = enumerate(zip(self._X, self._y, self._weights, strict=True))
        level = [delayed(_visit)(shared, number, *parts) for number, parts in blocks]
        while len(level) > 1:
            groups = (level[first : first + FAN_IN] for first in range(0, len(level), FAN_IN))
            level = [delayed(_merge)(merge, group) for group in groups]
        result: T | None = level[0].compute()
        if result is None:
            raise ValueError("X has no rows.")
        return result

    def _aligned(self, values: Any, name: str) -> list[Any]:
        """One value a row, cut where X is."""
        if not (is_dask_collection(values) or has_index(values)):
            values = np.asarray(dense(values))
        if values.ndim == 2 and values.shape[1] > 1:
            raise ValueError(
                f"{name} has {values.shape[1]} columns, but widemargin.distributed.fit does not "
                "support several targets or labels. Fit one model for each column of y."
            )
        if values.ndim not in (1, 2):
            raise ValueError(f"{name} must have one value a row, but its shape is {values.shape}.")
        if not is_dask_collection(values):
            edges = self._edges(name, row_count(values))
            return [take_rows(values, slice(*ends)) for ends in pairwise(edges)]
        blocks, lengths = _row_blocks(values)
        # If either side's lengths are unknown, the workers check that they agree.
        unknown = np.isnan([*lengths, *self._lengths]).any()
        if len(blocks) == len(self) and (unknown or lengths == self._lengths):
            return blocks
        edges = np.cumsum([0, *_counted(blocks, lengths)])
        return [_span(blocks, edges, *ends) for ends in pairwise(self._edges(name, edges[-1]))]

    def _edges(self, name: str, rows: int) -> Ints:
        """Where X's partitions begin and end. If Dask does not know, it takes a pass."""
        self._lengths = _counted(self._X, self._lengths)
        if rows != sum(self._lengths):
            raise ValueError(f"{name} has {rows} rows, but X has {sum(self._lengths)}.")
        return np.cumsum([0, *self._lengths])


def _counted(blocks: list[Delayed], lengths: tuple[float, ...]) -> tuple[int, ...]:
    if np.isnan(lengths).any():
        lengths = delayed(tuple)([delayed(row_count)(block) for block in blocks]).compute()
    return tuple(map(int, lengths))


def _span(blocks: list[Delayed], edges: Ints, first: int, end: int) -> Any:
    """Rows first to end. Dask's rechunk would need the dtype, which a frame may not know."""
    (touched,) = (np.maximum(edges[:-1], first) < np.minimum(edges[1:], end)).nonzero()
    pieces = [
        delayed(take_rows)(blocks[at], slice(max(first - edges[at], 0), end - edges[at]))
        for at in touched
    ]
    return delayed(_concatenate)(pieces) if pieces else np.empty(0)


def _concatenate(pieces: list[Any]) -> Any:
    if not has_index(pieces[0]):
        return np.concatenate(pieces)
    import pandas as pd

    return pd.concat(pieces)


def _visit(visit: Callable[[Partition], T], number: int, X: Data, *others: Any) -> T:
    try:
        return visit(Partition(number, as_csr(X), *others))
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None


def _merge(merge: Callable[[list[T]], T], results: Sequence[T | None]) -> T | None:
    present = [result for result in results if result is not None]
    return merge(present) if present else None
