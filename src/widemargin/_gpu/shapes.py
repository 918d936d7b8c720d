"""How a tile is cut for each card, and what a card's work costs beside a CPU's."""

from typing import NamedTuple

from widemargin._common.devices import INTERPRETER, Card

HOPPER = (9, 0)
FAST_FLOAT64 = {(8, 0), HOPPER, (10, 0)}
# Rows are padded to this many features, or to twice or four times as many if those hold them all.
LEAST_CHUNK, LARGEST_CHUNK = 16, 64


class Shape(NamedTuple):
    positions: int
    terms: int
    features: int
    warps: int
    stages: int  # loads that are under way at once
    narrow: bool = False  # whether all the features fit in one step


def padded_width(features: int) -> int:
    chunk = min(max(1 << (features - 1).bit_length(), LEAST_CHUNK), LARGEST_CHUNK)
    return -(-features // chunk) * chunk


def shape_of(capability: tuple[int, int], width: int, *, dot: bool, float32: bool) -> Shape:
    """Hopper's are the fastest on an H100. The others fit any card's 64 KB of shared memory."""
    large = capability == HOPPER
    if not dot:
        return Shape(128, 16, 4, 4, 1)
    if not float32 and capability[0] == 10:  # Triton 3.6 fails there on any more positions
        return Shape(32, 64, 16, 4, 3)
    if not float32 and width == LEAST_CHUNK:
        return Shape(64, 16, width, 4, 2, narrow=True)
    if not float32:
        return Shape(64, 128, 16, 4, 4) if large else Shape(64, 64, 16, 4, 3)
    if width <= LARGEST_CHUNK:
        return Shape(128, 128, width, 4, 3, True) if large else Shape(64, 64, width, 4, 2, True)
    return Shape(128, 256, 32, 8, 4) if large else Shape(64, 64, 32, 4, 2)


class Costs(NamedTuple):
    """In cycles of a CPU core; see csrc/kernel/device/device.h."""

    batch: float
    call: float = 1e6
    fetch: float = 4


def costs_of(card: Card) -> Costs:
    if card == INTERPRETER:  # it is there to run the device's code, so it leaves the CPU nothing
        return Costs(1e6, 0, 0)
    return Costs(card.multiprocessors * (3e8 if card.capability in FAST_FLOAT64 else 3e7))
