"""The bytes of a model file: a prefix, a JSON header and raw arrays. See docs/file-format.md."""

import json
import math
import re
import struct
import sys
import zlib
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, BinaryIO

import numpy as np

from widemargin._common.fields import BadModelError, require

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
    data: list[Any] = []
    header = json.dumps(_encode(state, data), allow_nan=False).encode()
    header += b" " * (-len(header) % ALIGNMENT)
    checksum = reduce(lambda so_far, block: zlib.crc32(block, so_far), data, zlib.crc32(header))
    sizes = SIZES.pack(MAGIC, len(header), sum(map(len, data)), checksum)
    for block in PREFIX.pack(sizes, zlib.crc32(sizes)) + header, *data:
        file.write(block)


def read(file: BinaryIO, check_header: Callable[[Any], object]) -> Any:
    """The state. `check_header` sees the plain JSON first, as a newer one may not decode."""
    prefix = file.read(PREFIX.size)
    if not MAGIC.startswith(prefix[: len(MAGIC)]):
        if b"svm_type" in prefix:
            raise BadModelError("is a LIBSVM model: open it with load_libsvm")
        raise BadModelError("is not a widemargin model file, or its first bytes are corrupted")
    require(len(prefix) == PREFIX.size, f"it has only {len(prefix)} bytes", "truncated")
    sizes, checksum = PREFIX.unpack(prefix)
    require(zlib.crc32(sizes) == checksum, "its prefix does not match its checksum", "corrupted")
    _, header_size, data_size, checksum = SIZES.unpack(sizes)

    body = memoryview(bytearray(file.read()))  # what is there, never what the prefix claims
    size, claimed = PREFIX.size + len(body), PREFIX.size + header_size + data_size
    fault = "truncated" if size < claimed else "corrupted"
    require(size == claimed, f"it has {size:,} bytes, but claims {claimed:,}", fault)
    require(zlib.crc32(body) == checksum, "its contents do not match their checksum", "corrupted")
    try:
        check_header(json.loads(header := bytes(body[:header_size])))
        return json.loads(header, object_hook=partial(_decode, body[header_size:]))
    except BadModelError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise BadModelError(f"is inconsistent: its header cannot be decoded ({error})") from None


def _encode(value: Any, data: list[Any]) -> Any:
    """As JSON values, where what JSON lacks is an object with one "$" key. Arrays join `data`."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = float(value) if isinstance(value, np.floating) else value.item()
    match value:
        case float() if not math.isfinite(value):
            return {"$float": repr(value)}
        case None | int() | float() | str():
            return value
        case list() | tuple():
            return [_encode(item, data) for item in value]
        case dict() if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encode(item, data) for key, item in value.items()}
        case dict():
            return {"$pairs": _encode(list(value.items()), data)}
        case np.random.RandomState():
            return {"$random_state": _encode(_mersenne_state(value), data)}
        case np.ndarray() if value.dtype.kind in "OT":
            return {"$objects": _encode(value.tolist(), data)}
        case np.ndarray() | np.generic():
            array = np.asarray(value, value.dtype.newbyteorder("<"), order="C")
            if not DTYPES.fullmatch(array.dtype.str):
                raise _unsupported(f"an array of {array.dtype}")
            entry = {"dtype": array.dtype.str, "shape": array.shape, "offset": sum(map(len, data))}
            data += [array.reshape(-1).view(np.uint8).data, bytes(-array.nbytes % ALIGNMENT)]
            return {"$array": entry}
    raise _unsupported(f"a value of type {type(value).__name__}")


def _unsupported(what: str) -> ValueError:
    return ValueError(f"A model file cannot hold {what}. Use pickle for this model.")


def _mersenne_state(generator: np.random.RandomState) -> list[Any]:
    state: Any = generator.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        raise _unsupported(f"a random_state that draws from {state['bit_generator']}")
    return [state["state"]["key"], state["state"]["pos"], state["has_gauss"], state["gauss"]]


def _decode(data: memoryview, value: dict[str, Any]) -> Any:
    """One JSON object, whose members are decoded already."""
    match value:
        case {"$float": "inf" | "-inf" | "nan" as name}:
            return float(name)
        case {"$pairs": list(pairs)}:
            return dict(pairs)
        case {"$objects": list(items)}:
            return np.fromiter(items, object, len(items))
        case {"$array": {"dtype": str(dtype), "shape": list(shape), "offset": int(offset)}}:
            return _view(data, dtype, shape, offset)
        case {"$random_state": [key, int(position), int(has_gauss), gauss]}:
            require(0 <= position <= len(key) == 624, "random_state is no state of MT19937")
            generator = np.random.RandomState(0)
            generator.set_state(("MT19937", key, position, has_gauss, gauss))
            return generator
    require(not any(key.startswith("$") for key in value), f"{[*value]} is malformed")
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
