"""Rows on a device, in the two forms that a tile reads, and the traffic to and from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from widemargin._common.devices import Card, DeviceMemoryError
from widemargin._common.sparse import dense
from widemargin._common.types import Floats, Matrix
from widemargin._gpu.shapes import padded_width

# Rows are converted this many values at a time, which keeps the temporaries small.
SLAB_VALUES = 1 << 23
# A row is scaled to below this before it is split, so that float16 holds its low halves too.
SPLIT_SIZE = 2.0**15
LEAST_SIZE = 2.0**-61  # products of smaller rows would underflow float32 in any case


@contextmanager
def working_on(card: Card) -> Iterator[None]:
    """All threads share one stream, so the card has the next pair's work while one runs SMO."""
    try:
        if card.place == "cpu":
            with np.errstate(all="ignore"):  # the interpreter's infinities are as a card's
                yield
        else:
            with torch.cuda.device(card.place), torch.cuda.stream(torch.cuda.default_stream()):
                yield
    except RuntimeError as error:
        if "out of memory" not in str(error):  # PyTorch, CUDA and Triton each have a class for it
            raise
        raise DeviceMemoryError(
            f"{card.name} has too little memory free: a fit takes 12 bytes for each value of X, "
            'and a prediction 8 for each of the support vectors. Free some, or use device="cpu". '
            f"{error}"
        ) from None


def upload(array: Any, card: Card) -> Tensor:
    return torch.tensor(array.ravel(), device=card.place).view(array.shape)


def send(array: Any, card: Card) -> Tensor:
    """For a small, writable array. It does not wait for the work that other threads have queued."""
    return torch.from_numpy(array).to(card.place, non_blocking=True)


def download(tensor: Tensor) -> Any:
    """Into page-locked memory, which is the fastest. It waits for nothing queued after it."""
    copy = tensor.to("cpu", non_blocking=True)
    if tensor.is_cuda:
        torch.cuda.current_stream().record_event().synchronize()
    return copy.numpy()


class Form(NamedTuple):
    values: Tensor
    units: Tensor | None = None  # if the values are split: the power of two that restores each row


class DeviceRows:
    """For a dot product the rows are centred. Distances in float64 are better without."""

    def __init__(self, values: Tensor, centre: Tensor | None) -> None:
        """`centre` is what remains to be taken from the values in float32."""
        self.exact, self._centre = Form(values), centre

    @classmethod
    def of(cls, X: Matrix, centre: Floats, dot: bool, card: Card) -> "DeviceRows":
        count, features = X.shape
        values = torch.zeros(count, padded_width(features), dtype=torch.float64, device=card.place)
        for slab in _slabs(values):
            values[slab, :features] = upload(dense(X[slab]), card)
        shift = upload(np.pad(centre, (0, values.shape[1] - features)), card)
        return cls(values.sub_(shift), None) if dot else cls(values, shift)

    @cached_property
    def squares(self) -> Tensor:
        values = self.exact.values
        return torch.cat([values[slab].square().sum(1) for slab in _slabs(values)])

    @cached_property
    def rough(self) -> Form:
        """For float32. Tensor cores get each value as the sum of two float16 halves."""
        values = self.exact.values
        if self._centre is not None:
            return Form(
                torch.sub(values, self._centre, out=torch.empty_like(values, dtype=torch.float32))
            )
        halves = values.new_empty(len(values), 2, values.shape[1], dtype=torch.float16)
        units = values.new_empty(len(values), dtype=torch.float32)
        for slab in _slabs(values):
            largest = values[slab].abs().amax(1).clamp(min=LEAST_SIZE)
            units[slab] = largest / largest.frexp().mantissa / SPLIT_SIZE
            scaled = values[slab] / units[slab, None]
            halves[slab, 0] = scaled
            halves[slab, 1] = scaled - halves[slab, 0]
        return Form(halves, units)


def _slabs(values: Tensor) -> list[slice]:
    step = SLAB_VALUES // values.shape[1] + 1
    return [slice(first, first + step) for first in range(0, len(values), step)]
