"""One kernel between two sets of rows on a device: its values, or weighted sums of them."""

from threading import Lock
from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor

from widemargin._common.devices import Card
from widemargin._common.types import Floats
from widemargin._core import Link, Metric
from widemargin._gpu import programs
from widemargin._gpu.rows import DeviceRows
from widemargin._gpu.shapes import shape_of

# Enough programs to keep a multiprocessor busy to the end.
PROGRAMS_A_MULTIPROCESSOR = 16
# A card works on this many blocks of wide positions at once, so that they all fit in its L2.
WIDE_BLOCKS = 8

LAUNCHING = Lock()  # neither Triton's compiler nor its interpreter is safe for threads


class Plan(NamedTuple):
    """See csrc/kernel/device/device.h."""

    metric: Metric
    link: Link
    scale: float
    degree: int
    bias: tuple[float, float]  # a constant, and the factor on a row's |x|^2
    centre: Floats
    value_cost: float

    @property
    def dot(self) -> bool:
        return self.metric == Metric.dot


class Side:
    """Rows, with their biases under a plan."""

    def __init__(self, rows: DeviceRows, plan: Plan) -> None:
        (constant, slope), values = plan.bias, rows.exact.values
        biases = (
            constant + slope * rows.squares if slope else values.new_full([len(values)], constant)
        )
        self.rows, self._biases = rows, (biases, biases.float())

    def arguments(self, listed: Tensor, float32: bool) -> tuple[Any, ...]:
        form = self.rows.rough if float32 else self.rows.exact
        return *form, self._biases[float32], listed, len(listed)


class Tile:
    def __init__(self, plan: Plan, terms: DeviceRows, card: Card) -> None:
        self.plan, self.terms, self.card = plan, Side(terms, plan), card
        scale = terms.exact.values.new_full([1], plan.scale)
        self._scales = scale, scale.float()

    def evaluate(
        self,
        terms: Tensor,
        weights: Tensor | None,
        positions: Tensor,
        float32: bool = False,
        side: Side | None = None,
    ) -> Tensor:
        """K[terms, positions]; or weights @ that, in float64. The positions are rows of `side`."""
        if weights is None:  # the products of split values are not symmetric to the last bit
            values = self._launch(self.terms, terms, None, side or self.terms, positions, False)
            return values.float() if float32 else values
        own = self.terms
        if self.plan.link == Link.identity:  # the terms collapse to one
            values = own.rows.exact.values
            w = values.new_zeros(len(values)).index_add_(0, terms, weights.double())[None] @ values
            own, terms = Side(DeviceRows(w, None), self.plan), terms.new_zeros(1)
            weights = weights.new_ones(1)
        sums = self._launch(own, terms, weights, side or self.terms, positions, float32)
        return sums[0] if len(sums) == 1 else sums.sum(0)

    def _launch(
        self,
        own: Side,
        terms: Tensor,
        weights: Tensor | None,
        side: Side,
        positions: Tensor,
        float32: bool,
    ) -> Tensor:
        plan = self.plan
        width = side.rows.exact.values.shape[1]
        shape = shape_of(self.card.capability, width, dot=plan.dot, float32=float32)
        blocks = triton.cdiv(len(positions), shape.positions)
        steps = triton.cdiv(len(terms), shape.terms)
        cores = self.card.multiprocessors
        least = 1 if shape.narrow else cores // WIDE_BLOCKS
        turns = triton.cdiv(steps, max(PROGRAMS_A_MULTIPROCESSOR * cores // blocks, least, 1))
        lanes, scale = triton.cdiv(steps, turns), self._scales[float32]
        if weights is None:
            out = scale.new_empty(len(terms), len(positions))
        else:
            out = scale.new_empty(lanes, len(positions), dtype=torch.float64)
        bound = triton.language.constexpr if triton.knobs.runtime.interpret else int  # as 3.6 needs
        with LAUNCHING:
            programs.tile[(blocks * lanes,)](
                out,
                weights,
                scale,
                *side.arguments(positions, float32),
                *own.arguments(terms, float32),
                width,
                bound(triton.cdiv(len(plan.centre), shape.features)),
                lanes,
                bound(turns),
                plan.degree,
                plan.metric.name,
                plan.link.name,
                shape.narrow,
                *shape[:3],
                num_warps=shape.warps,
                num_stages=shape.stages,
            )
        return out
