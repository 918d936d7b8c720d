"""Dask collections as aligned partitions, and one pass over them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import dask.array as da
import numpy as np
import scipy.sparse as sp
from dask.base import is_dask_collection
from dask.delayed import Delayed, delayed

from widemargin._common.rows import row_count
from widemargin._common.types import Data, Ints

T = TypeVar("T")

# How many partial results one task merges, and so holds at a time.
FAN_IN = 8


class Block(NamedTuple):
    """One partition, as the user's collections give it."""

    number: int
    X: Data
    y: Any = None
    sample_weight: Any = None


def is_frame(collection: Any) -> bool:
    """Without importing pandas, which arrays do not need."""
    return is_dask_collection(collection) and hasattr(collection, "to_dask_array")


def row_blocks(X: Data) -> tuple[list[Delayed], tuple[float, ...]]:
    """X's partitions of whole rows, and their lengths: NaN where Dask does not know them."""
    if not (is_frame(X) or isinstance(X, da.Array)):
        raise TypeError(
            f"X must be a Dask array or DataFrame, not {type(X).__name__}. For data in memory, "
            "use the estimator's own methods."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, rows and features, but it has {X.ndim}.")
    if is_frame(X):
        blocks = _blocks(X)
        return blocks, (np.nan,) * len(blocks)
    if np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns; call X.compute_chunk_sizes().")
    return _blocks(X), X.chunks[0]


def blank_row(X: Data) -> Data:
    """A row of zeros with X's width and column names."""
    if is_frame(X):
        return type(X._meta)(np.zeros((1, len(X.columns))), columns=X.columns)
    return (sp.csr_array if sp.issparse(X._meta) else np.zeros)((1, X.shape[1]))


def map_blocks(visit: Callable[[Block], Any], *columns: Sequence[Any]) -> list[Delayed]:
    """A task for each partition. `visit`, which may hold a model, is sent only once."""
    shared = delayed(partial(visit), traverse=False)
    blocks = enumerate(zip(*columns, strict=True))
    return [delayed(_visit)(shared, number, *parts) for number, parts in blocks]


class Partitions:
    def __init__(self, X: Data, y: Any, sample_weight: Any) -> None:
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        self._X, self._lengths = row_blocks(X)
        self._y = self._aligned(y, "y")
        self._weights = [sample_weight] * len(self)
        if not (sample_weight is None or np.isscalar(sample_weight)):
            self._weights = self._aligned(sample_weight, "sample_weight")

    def __len__(self) -> int:
        return len(self._X)

    def reduce(self, visit: Callable[[Block], T], merge: Callable[[Sequence[T]], T]) -> T:
        """Read the data once. Workers merge the results, in a fixed order, into the one sent."""
        level = map_blocks(visit, self._X, self._y, self._weights)
        while len(level) > 1:
            groups = (level[first : first + FAN_IN] for first in range(0, len(level), FAN_IN))
            level = [delayed(_merge)(merge, group) for group in groups]
        result: T = level[0].compute()
        return result

    def _aligned(self, values: Any, name: str) -> list[Any]:
        """One value a row, cut where X is."""
        lazy = is_dask_collection(values)
        values = values if lazy else np.asarray(values)
        if values.ndim not in (1, 2):
            raise ValueError(f"{name} must have one value a row, but its shape is {values.shape}.")
        if not lazy:
            return np.split(values, self._edges(name, len(values))[1:-1])
        blocks = _blocks(values)
        lengths = (np.nan,) if is_frame(values) else values.chunks[0]
        # If either side's lengths are unknown, the workers check that they agree.
        if len(blocks) == len(self) and (
            lengths == self._lengths or np.isnan([*lengths, *self._lengths]).any()
        ):
            return blocks
        edges = np.cumsum([0, *_counted(blocks, lengths)])
        return [_span(blocks, edges, *ends) for ends in pairwise(self._edges(name, edges[-1]))]

    def _edges(self, name: str, rows: int) -> Ints:
        """Where X's partitions begin and end. If Dask does not know, it takes a pass."""
        self._lengths = _counted(self._X, self._lengths)
        if rows != sum(self._lengths):
            raise ValueError(f"{name} has {rows} rows, but X has {sum(self._lengths)}.")
        return np.cumsum([0, *self._lengths])


def _blocks(collection: Any) -> list[Delayed]:
    """Optimised one by one, X and y would each read a shared source, and cut it differently."""
    if is_frame(collection):
        return list(collection.to_delayed(optimize_graph=False))
    if collection.ndim == 2 and collection.numblocks[1] > 1:
        collection = collection.rechunk({1: -1})
    return list(collection.to_delayed(optimize_graph=False).ravel())


def _counted(blocks: list[Delayed], lengths: tuple[float, ...]) -> tuple[int, ...]:
    if np.isnan(lengths).any():
        lengths = delayed(tuple)([delayed(row_count)(block) for block in blocks]).compute()
    return tuple(map(int, lengths))


def _span(blocks: list[Delayed], edges: Ints, first: int, end: int) -> Any:
    """Rows first to end. Dask's rechunk would need the dtype, which a frame may not know."""
    (touched,) = (np.maximum(edges[:-1], first) < np.minimum(edges[1:], end)).nonzero()
    pieces = [
        delayed(_piece)(blocks[at], max(first - edges[at], 0), end - edges[at]) for at in touched
    ]
    return delayed(np.concatenate)(pieces) if pieces else np.empty(0)


def _piece(values: Any, first: int, end: int) -> Any:
    return np.asarray(values)[first:end]


def _visit(visit: Callable[[Block], T], number: int, X: Data, *others: Any) -> T:
    if hasattr(type(X), "tocsr"):  # SciPy's formats, and COO from the package `sparse`
        X = X.tocsr()
    try:
        return visit(Block(number, X, *others))
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None


def _merge(merge: Callable[[Sequence[T]], T], results: Sequence[T]) -> T:
    return merge(results)
