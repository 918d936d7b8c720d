"""Which GPUs there are, and why one cannot be used. PyTorch is imported only when asked for."""

import re
import sys
from typing import Any, NamedTuple

import numpy as np

OLDEST_CAPABILITY = (7, 5)
OLDEST_TRITON = (3, 6)
DLPACK_HOST = 1
USE_CPU = 'use device="cpu"'


class NoDeviceError(RuntimeError):
    """This machine lacks what the device needs."""


class DeviceMemoryError(MemoryError):
    """The card is full."""


class Card(NamedTuple):
    place: str  # as PyTorch names it; "cpu" under Triton's interpreter
    name: str
    capability: tuple[int, int]
    multiprocessors: int
    memory: int


# Triton's interpreter takes the tiles of the largest card, as it is fastest with those.
INTERPRETER = Card("cpu", "Triton's interpreter, on the CPU", (9, 0), 1, 0)


def find_card(device: str) -> Card:
    """Raises NoDeviceError, or RuntimeError in a forked process."""
    if not re.fullmatch(r"cuda(:[0-9]+)?", device):
        raise ValueError(f'device must be "cpu", "cuda" or such as "cuda:1", not {device!r}.')
    try:
        import torch
        import triton
    except ImportError as error:
        raise NoDeviceError(
            f"device={device!r} needs PyTorch and Triton ({error}). Install widemargin[gpu], or "
            f"{USE_CPU}."
        ) from error
    if tuple(map(int, triton.__version__.split(".")[:2])) < OLDEST_TRITON:
        raise NoDeviceError(
            f"Triton {triton.__version__} is too old. Install widemargin[gpu], or {USE_CPU}."
        )
    if triton.knobs.runtime.interpret:
        return INTERPRETER
    if torch.version.cuda is None:
        raise NoDeviceError(
            f"device={device!r} needs a CUDA build of PyTorch, and {torch.__version__} is not one. "
            f"Install one, or {USE_CPU}."
        )
    number, count = device.partition(":")[2], torch.cuda.device_count()
    if int(number or 0) >= count:
        raise NoDeviceError(
            f"device={device!r} was asked for, but PyTorch finds {count} GPU(s). Check nvidia-smi "
            f"and CUDA_VISIBLE_DEVICES, or {USE_CPU}."
        )
    try:
        torch.cuda.init()  # type: ignore[no-untyped-call]
    except RuntimeError as error:
        if "fork" not in str(error):
            raise NoDeviceError(f"CUDA did not start. Mend that, or {USE_CPU}. {error}") from error
        raise RuntimeError(
            "This process was forked after CUDA had started, so it cannot use a GPU. Start it with "
            f'multiprocessing\'s "spawn" or "forkserver" method, or {USE_CPU}.'
        ) from error
    index = int(number) if number else torch.cuda.current_device()
    found = torch.cuda.get_device_properties(index)
    capability = found.major, found.minor
    if capability < OLDEST_CAPABILITY:
        raise NoDeviceError(
            f"{found.name} is too old: its compute capability is {found.major}.{found.minor}, and "
            f"{'.'.join(map(str, OLDEST_CAPABILITY))} is needed. Choose another GPU, or {USE_CPU}."
        )
    return Card(
        f"cuda:{index}", found.name, capability, found.multi_processor_count, found.total_memory
    )


def is_here(device: str) -> bool:
    try:
        return device == "cpu" or bool(find_card(device))
    except NoDeviceError:
        return False


def describe_devices() -> list[str]:
    """A line for each GPU, or for why it cannot be used."""

    def describe(device: str) -> str:
        try:
            card = find_card(device)
        except RuntimeError as error:
            return str(error)
        major, minor = card.capability
        facts = f", compute capability {major}.{minor}, {card.memory / 2**30:.0f} GiB"
        return f"{device}: {card.name}{facts if card.memory else ''}"

    first, torch = describe("cuda:0"), sys.modules.get("torch")
    count = torch.cuda.device_count() if torch else 0
    return [first, *(describe(f"cuda:{index}") for index in range(1, count))]


def on_host(array: Any) -> Any:
    """A tensor or other DLPack array as NumPy's, copied if it is on a device; all else as it is."""
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack__"):
        return array
    if not isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ())):
        if hasattr(array, "to_pylist"):  # Arrow's arrays offer DLPack, but only for some types
            return array
        if array.__dlpack_device__()[0] == DLPACK_HOST:
            return np.from_dlpack(array)
    import torch.utils.dlpack

    tensor = array if isinstance(array, torch.Tensor) else torch.utils.dlpack.from_dlpack(array)
    if tensor.layout != torch.strided:
        raise ValueError("A sparse tensor is not supported: pass to_dense(), or SciPy's CSR.")
    is_short = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy lacks most of those
    return (tensor.float() if is_short else tensor).numpy(force=True)
