"""Opens data: plain or compressed files, pipes, and standard input."""

import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from io import TextIOWrapper
from typing import IO, TextIO

from widemargin._libsvm.reader import DECODING

STANDARD_INPUT = "-"
CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def _codec(path: str) -> str | None:
    return CODECS.get(os.path.splitext(path)[1].lower())


def _is_regular(path: str) -> bool:
    return path != STANDARD_INPUT and os.path.isfile(path)


def file_name(path: str) -> str:
    if path == STANDARD_INPUT:
        raise ValueError("standard input has no name, so the model file needs one")
    return os.path.basename(path)


def text_size(path: str) -> int | None:
    """If it is known before reading."""
    return os.path.getsize(path) if _is_regular(path) and not _codec(path) else None


@contextmanager
def open_data(path: str, *, rewinds: bool = False) -> Iterator[TextIO]:
    """If the caller `rewinds`, a pipe is first copied to a temporary file."""
    with ExitStack() as stack:
        source = 0 if path == STANDARD_INPUT else path
        raw: IO[bytes] = stack.enter_context(open(source, "rb", closefd=source != 0))
        if rewinds and not _is_regular(path):
            from tempfile import TemporaryFile  # slow to import

            shutil.copyfileobj(raw, raw := stack.enter_context(TemporaryFile()))
            raw.seek(0)
        if name := _codec(path):
            raw = stack.enter_context(_decompressing(name, raw))
        yield stack.enter_context(TextIOWrapper(raw, **DECODING))


@contextmanager
def _decompressing(name: str, raw: IO[bytes]) -> Iterator[IO[bytes]]:
    codec = import_module(name)
    try:
        with codec.open(raw) as file:
            yield file
    except (EOFError, OSError, getattr(codec, "LZMAError", zlib.error)) as error:
        if getattr(error, "errno", None) is not None:  # the system's, not the codec's
            raise
        raise ValueError(f"it cannot be decompressed: {error}") from None
