"""A model's decision values on a device, in float64."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor

from widemargin import _core
from widemargin._common.context import Context
from widemargin._common.devices import Card
from widemargin._common.sparse import Csr
from widemargin._common.types import Floats, Matrix
from widemargin._gpu import programs
from widemargin._gpu.rows import SLAB_VALUES, DeviceRows, download, upload, working_on
from widemargin._gpu.shapes import costs_of
from widemargin._gpu.sources import check_tile
from widemargin._gpu.tile import LAUNCHING, Plan, Side, Tile

# Several functions share a block of K, which takes 512 MB at most.
BLOCK_VALUES = 1 << 26
COMBINED_POSITIONS, COMBINED_TERMS = 16, 128


class DeviceScorer:
    """Stands in for the core's predictor, and keeps the support vectors on the card."""

    def __init__(
        self,
        kernel: Any,
        vectors: Matrix,
        coefficients: Csr,
        intercepts: Floats,
        card: Card,
        context: Context,
    ) -> None:
        plan = Plan(*_core.plan_tile(kernel, vectors, context))
        check_tile(kernel, plan, card)
        self._intercepts, self._vectors = intercepts, vectors.shape[0]
        with working_on(card):
            self._tile = Tile(plan, DeviceRows.of(vectors, plan.centre, plan.dot, card), card)
            self._weights = upload(coefficients.data, card)
            self._terms = upload(coefficients.indices.astype(np.int32), card)
            self._starts = upload(coefficients.indptr.astype(np.int64), card)

    def evaluate(
        self, X: Matrix, readout: _core.Readout, context: Context, fading: Floats | None = None
    ) -> Floats:
        parts = []
        for slab in self._slabs(*X.shape):
            with working_on(self._tile.card):
                sums = download(self._sums(X[slab]))
            if fading is not None:
                sums *= fading[slab, None]
            parts.append(readout.apply(sums + self._intercepts, context))
        return np.vstack(parts)

    def _slabs(self, rows: int, features: int) -> Iterator[slice]:
        """Each is quick enough for Ctrl-C."""
        cycles = self._vectors * self._tile.plan.value_cost
        step = min(costs_of(self._tile.card).batch / cycles, SLAB_VALUES / features)
        if (functions := len(self._intercepts)) > 1:
            step = min(step, BLOCK_VALUES / self._vectors, SLAB_VALUES / functions)
        size = int(step) + 1
        return (slice(first, first + size) for first in range(0, rows, size))

    def _sums(self, X: Matrix) -> Tensor:
        tile, count, functions = self._tile, X.shape[0], len(self._intercepts)
        plan, card = tile.plan, tile.card
        side = Side(DeviceRows.of(X, plan.centre, plan.dot, card), plan)
        positions = torch.arange(count, dtype=torch.int32, device=card.place)
        if functions == 1:
            return tile.evaluate(self._terms, self._weights, positions, side=side)[:, None]
        every = torch.arange(self._vectors, dtype=torch.int32, device=card.place)
        values = tile.evaluate(every, None, positions, side=side)
        out = values.new_empty(count, functions)
        with LAUNCHING:
            programs.combine[(functions * triton.cdiv(count, COMBINED_POSITIONS),)](
                out,
                values,
                count,
                self._weights,
                self._terms,
                self._starts,
                functions,
                COMBINED_POSITIONS,
                COMBINED_TERMS,
            )
        return out
