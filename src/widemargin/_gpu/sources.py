"""Answers the core's calls for kernel values, once the device has passed a check."""

from functools import cache
from typing import Any

import numpy as np
from torch import Tensor

from widemargin._common.context import Context
from widemargin._common.devices import INTERPRETER, Card
from widemargin._common.types import Floats, Ints, Matrix
from widemargin._core import DeviceSources, Metric
from widemargin._gpu.rows import DeviceRows, download, send, upload, working_on
from widemargin._gpu.shapes import LARGEST_CHUNK, Costs, costs_of, padded_width
from widemargin._gpu.tile import Plan, Tile

# The check's rows make a card's loops come round a few times. The interpreter compiles no loop.
CHECKED_ROWS, INTERPRETED_ROWS = 400, 20
WIDEST_CHECKED = 4 * LARGEST_CHUNK + 1


class DeviceData:
    """X on a card. The folds of a search have a gamma each, but share the rows."""

    def __init__(self, X: Matrix, card: Card, checked_kernel: Any = None) -> None:
        self._X, self._card, self._checked_kernel = X, card, checked_kernel
        self._rows: dict[bool, DeviceRows] = {}

    def open_tile(self, fields: tuple[Any, ...]) -> Tile:
        plan = Plan(*fields)
        if self._checked_kernel is not None:
            check_tile(self._checked_kernel, plan, self._card)
        with working_on(self._card):
            if plan.dot not in self._rows:
                self._rows[plan.dot] = DeviceRows.of(self._X, plan.centre, plan.dot, self._card)
            return Tile(plan, self._rows[plan.dot], self._card)

    def upload_list(self, samples: Ints) -> Tensor:
        with working_on(self._card):
            return upload(samples, self._card).int()

    def evaluate(
        self,
        tile: Tile,
        terms: Ints,
        weights: Floats | None,
        rows: Tensor,
        part: slice,
        float32: bool,
    ) -> Any:
        card, dtype = self._card, np.float32 if float32 else np.float64
        with working_on(card):
            sent = None if weights is None else send(weights.astype(dtype), card)
            listed = send(terms.astype(np.int32), card)
            return download(tile.evaluate(listed, sent, rows[part], float32))


def device_sources(kernel: Any, X: Matrix, card: Card) -> DeviceSources:
    return DeviceSources(DeviceData(X, card, kernel), costs_of(card))


def broken_promises(kernel: Any, X: Matrix, card: Card, last_digits: bool = False) -> list[str]:
    """By csrc/kernel/conformance.h, with every value from the card."""
    sources = DeviceSources(DeviceData(X, card), Costs(np.inf, 0, 0))
    return sources.broken_promises(kernel, X, last_digits, Context.start(1))


def in_one_lane(card: Card) -> Card:
    """Each program then takes all of a few terms in turn, as it takes many in a large fit."""
    return card._replace(multiprocessors=0)


def check_tile(kernel: Any, plan: Plan, card: Card) -> None:
    """Once for each program that the plan may call for."""
    features = min(padded_width(len(plan.centre)), WIDEST_CHECKED)
    sample_kernel = kernel._replace(gamma=1 / features, coef0=0.5, degree=3)
    _check_once(sample_kernel, features, plan.metric == Metric.squared_distance, card)


@cache
def _check_once(kernel: Any, features: int, last_digits: bool, card: Card) -> None:
    rows = INTERPRETED_ROWS if card == INTERPRETER else CHECKED_ROWS
    X = np.random.default_rng(0).exponential(size=(rows, features))
    if broken := broken_promises(kernel, X, in_one_lane(card), last_digits):
        raise RuntimeError(
            f"{card.name} computes the {kernel.name} kernel wrongly, as checked against the CPU. "
            f'Use device="cpu", and report this with the output of widemargin.show_config(). It is '
            f"not true that: {'; '.join(broken)}."
        )
