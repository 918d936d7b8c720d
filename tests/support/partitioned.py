"""Small data sets cut into Dask partitions, and batches small enough to need several rounds."""

from functools import partial
from itertools import pairwise
from uuid import uuid4

import numpy as np
import pytest

pytest.importorskip("dask")  # skips every module that imports this one

import dask.array as da

from widemargin import distributed
from widemargin.distributed import _rounds

BATCH_ROWS = 40


def use_small_batches(monkeypatch):
    monkeypatch.setattr(_rounds, "LEAST_BATCH", _rounds.LEAST_BATCH._replace(rows=BATCH_ROWS))


def cut(values, lengths=5, read=None):
    """A Dask array of these chunk lengths, or so many chunks. Chunk n is read(n, part)."""
    if isinstance(lengths, int):
        lengths = [len(part) for part in np.array_split(np.arange(values.shape[0]), lengths)]
    parts = [values[first:end] for first, end in pairwise(np.cumsum([0, *lengths]))]
    name, rest = f"cut-{uuid4().hex}", (0,) * (values.ndim - 1)
    tasks = {
        (name, n, *rest): (partial(read or _as_it_is, n, part),) for n, part in enumerate(parts)
    }
    chunks = tuple(lengths), *((size,) for size in values.shape[1:])
    return da.Array(tasks, name, chunks, meta=values[:0])  # concatenate would drop empty chunks


def _as_it_is(number, part):
    return part


def fit(estimator, X, y, weights=None, lengths=5, **options):
    weights = None if weights is None else cut(weights, lengths)
    return distributed.fit(estimator, cut(X, lengths), cut(y, lengths), weights, **options)


class Reads:
    """Counts passes on the local scheduler."""

    def __init__(self):
        self.passes = 0

    def __call__(self, number, part):
        if number == 0:
            self.passes += 1
        return part
