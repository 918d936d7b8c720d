"""What a GPU can take, and the way to it. Nothing here imports PyTorch until one is used."""

from typing import Any

from widemargin._common.context import Context
from widemargin._common.devices import Card, find_card
from widemargin._common.sparse import Csr, is_sparse
from widemargin._common.types import Data, Floats
from widemargin._core import Sources
from widemargin._kernel.kernels import Kernel

# A GPU holds sparse rows as dense ones. Past this width, the CPU's index of the entries is faster.
WIDEST_SPARSE = 4096


def card_for(kernel: Kernel, X: Data, device: str) -> Card:
    if kernel.spec.is_given:
        raise ValueError(
            f"device={device!r} computes the built-in kernels, and cannot take a {kernel.name} "
            'one. Use device="cpu".'
        )
    if is_sparse(X) and X.shape[1] > WIDEST_SPARSE:
        raise ValueError(
            f"device={device!r} takes sparse input of at most {WIDEST_SPARSE:,} columns, and this "
            f'has {X.shape[1]:,}. Use device="cpu", which suits wide sparse data.'
        )
    return find_card(device)


def sources_on(device: str, kernel: Kernel, X: Data) -> Sources:
    card = card_for(kernel, X, device)
    from widemargin._gpu.sources import device_sources

    return device_sources(kernel, X, card)


def scorer_on(
    card: Card,
    kernel: Kernel,
    vectors: Data,
    coefficients: Csr,
    intercept: Floats,
    context: Context,
) -> Any:
    from widemargin._gpu.scorer import DeviceScorer

    return DeviceScorer(kernel, vectors, coefficients, intercept, card, context)
