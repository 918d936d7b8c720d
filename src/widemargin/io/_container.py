"""The bytes of a model file: a prefix, a JSON header and raw arrays. See docs/file-format.md."""

import json
import math
import re
import struct
import sys
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from widemargin._common.faults import BadModelError, corrupted, inconsistent, require, truncated

# The high bit and the line ending do not survive a transfer as text.
MAGIC = b"\x89WMSVM\r\n"
# The magic, the sizes of the header and of the arrays, and the checksum of both.
SIZES = struct.Struct("<8sQQI")
# That and its own checksum, which tells a damaged size from a short file.
PREFIX = struct.Struct(f"<{SIZES.size}sI")
ALIGNMENT = 8
# Those that mean the same on every platform, and hold no pointers.
DTYPES = re.compile(r"\|(b1|[iu]1|S[1-9]\d*)|<([iuf][248]|U[1-9]\d*|[Mm]8\[\w+\])", re.ASCII)


def write(file: BinaryIO, state: dict[str, Any]) -> None:
    encoder = _Encoder()
    header = json.dumps(encoder.encode(state), allow_nan=False).encode()
    header += b" " * (-len(header) % ALIGNMENT)
    checksum = zlib.crc32(header)
    for block in encoder.blocks:
        checksum = zlib.crc32(block, checksum)
    sizes = SIZES.pack(MAGIC, len(header), encoder.size, checksum)
    file.write(PREFIX.pack(sizes, zlib.crc32(sizes)) + header)
    for block in encoder.blocks:
        file.write(block)


def read(file: BinaryIO, check_header: Callable[[Any], object]) -> Any:
    """The state. `check_header` sees the plain JSON first, as a newer one may not decode."""
    header_size, data_size, checksum = _read_prefix(file)
    body = memoryview(bytearray(file.read()))  # what is there, never what the prefix claims
    if len(body) != header_size + data_size:
        fault = truncated if len(body) < header_size + data_size else corrupted
        claimed = PREFIX.size + header_size + data_size
        raise fault(f"it has {PREFIX.size + len(body):,} bytes, but claims {claimed:,}")
    if zlib.crc32(body) != checksum:
        raise corrupted("its contents do not match their checksum")
    try:
        header = json.loads(bytes(body[:header_size]))
        check_header(header)
        return _decode(header, body[header_size:])
    except BadModelError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise inconsistent(f"its header cannot be decoded ({error})") from None


def _read_prefix(file: BinaryIO) -> tuple[int, int, int]:
    prefix = file.read(PREFIX.size)
    if not MAGIC.startswith(prefix[: len(MAGIC)]):
        if b"svm_type" in prefix:
            raise BadModelError("is a LIBSVM model: open it with load_libsvm")
        raise BadModelError("is not a widemargin model file, or its first bytes are corrupted")
    if len(prefix) < PREFIX.size:
        raise truncated(f"it has only {len(prefix)} bytes")
    sizes, checksum = PREFIX.unpack(prefix)
    if zlib.crc32(sizes) != checksum:
        raise corrupted("its prefix does not match its checksum")
    return SIZES.unpack(sizes)[1:]


class _Encoder:
    """Turns a state into JSON values. What JSON lacks becomes an object with one "$" key."""

    def __init__(self) -> None:
        self.blocks: list[memoryview] = []
        self.size = 0

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = float(value) if isinstance(value, np.floating) else value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"$float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, dict):
            if all(isinstance(key, str) and not key.startswith("$") for key in value):
                return {key: self.encode(item) for key, item in value.items()}
            return {"$pairs": self.encode(list(value.items()))}
        if isinstance(value, np.random.RandomState):
            return {"$random_state": self.encode(_mersenne_state(value))}
        if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
            return {"$objects": self.encode(value.tolist())}
        if isinstance(value, np.ndarray | np.generic):
            return {"$array": self._add_array(np.asarray(value))}
        raise _unsupported(f"a value of type {type(value).__name__}")

    def _add_array(self, array: NDArray[Any]) -> dict[str, Any]:
        array = array.astype(array.dtype.newbyteorder("<"), order="C", copy=False)
        if not DTYPES.fullmatch(array.dtype.str):
            raise _unsupported(f"an array of {array.dtype}")
        entry = {"dtype": array.dtype.str, "shape": list(array.shape), "offset": self.size}
        padding = bytes(-array.nbytes % ALIGNMENT)
        self.blocks += [array.reshape(-1).view(np.uint8).data, memoryview(padding)]
        self.size += array.nbytes + len(padding)
        return entry


def _unsupported(what: str) -> ValueError:
    return ValueError(f"A model file cannot hold {what}. Use pickle for this model.")


def _mersenne_state(generator: np.random.RandomState) -> list[Any]:
    state: Any = generator.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        raise _unsupported(f"a random_state that draws from {state['bit_generator']}")
    return [state["state"]["key"], state["state"]["pos"], state["has_gauss"], state["gauss"]]


def _decode(value: Any, data: memoryview) -> Any:
    if isinstance(value, list):
        return [_decode(item, data) for item in value]
    match value:
        case {"$float": "inf" | "-inf" | "nan" as name}:
            return float(name)
        case {"$pairs": list(pairs)}:
            return dict(_decode(pairs, data))
        case {"$objects": list(items)}:
            return np.fromiter(_decode(items, data), object, len(items))
        case {"$array": {"dtype": str(dtype), "shape": list(shape), "offset": int(offset)}}:
            return _view(data, dtype, shape, offset)
        case {"$random_state": [key, int(position), int(has_gauss), gauss]}:
            key = _decode(key, data)
            require(0 <= position <= len(key) == 624, "random_state is no state of MT19937")
            generator = np.random.RandomState(0)
            generator.set_state(("MT19937", key, position, has_gauss, gauss))
            return generator
        case dict():
            require(not any(key.startswith("$") for key in value), f"{[*value]} is malformed")
            return {key: _decode(item, data) for key, item in value.items()}
    return value


def _view(data: memoryview, dtype: str, shape: list[Any], offset: int) -> Any:
    """An array over the file's own bytes, so no claim of the header causes an allocation."""
    require(DTYPES.fullmatch(dtype), f"an array has the unknown type {dtype!r}")
    require(all(type(n) is int and n >= 0 for n in shape), f"an array has the shape {shape}")
    end = offset + math.prod(shape) * np.dtype(dtype).itemsize
    require(0 <= offset <= end <= len(data), "an array claims more data than the file holds")
    array = np.frombuffer(data[offset:end], dtype).reshape(shape)
    if array.dtype.kind == "U":
        largest = np.frombuffer(data[offset:end], "<u4").max(initial=0)
        require(largest <= sys.maxunicode, "a string is not Unicode")
    return array if shape else array[()]
