"""The rows of a plain or compressed file, a pipe or standard input. Column j is index j."""

import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from io import TextIOWrapper
from typing import IO, NamedTuple, TextIO

import numpy as np

from widemargin._common.context import Context
from widemargin._common.progress import progress_bar
from widemargin._common.sparse import NARROW_COLUMNS, Csr
from widemargin._common.types import Bools, Floats, Ints, Matrix
from widemargin._core import DataReader
from widemargin._libsvm.models import DECODING

STANDARD_INPUT = "-"
CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
# Read at a time: enough rows to keep many threads busy, in some tens of megabytes.
BLOCK_CHARACTERS = 1 << 22
# Dense arrays spare the import of scipy.sparse. They are used where the core would not gain from
# sparsity: if one value in this many is stored, or if the rows are narrow and take at most 64 MB.
VALUES_AN_ENTRY = 4
MOST_NARROW_VALUES = 1 << 23
BAR = {"unit": "B", "unit_scale": True, "delay": 0.5, "leave": False}


class FileRows(NamedTuple):
    y: Floats
    entries: Csr
    lines: Ints  # where each row stands in the file

    def refuse(self, bad: Bools, cause: str) -> None:
        if bad.any():
            raise ValueError(f"line {self.lines[bad.argmax()]}: {cause}")


@contextmanager
def about(path: str) -> Iterator[None]:
    """Names the file in the block's errors."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def check_output(output: str, *inputs: str) -> None:
    """Call it first: a long fit should not end in a mistyped path."""
    if os.path.isdir(output):
        raise ValueError(f"{output}: it is a folder")
    if not os.path.isdir(os.path.dirname(output) or os.curdir):
        raise ValueError(f"{output}: its folder does not exist")
    files = filter(os.path.exists, inputs)
    if os.path.isfile(output) and any(os.path.samefile(output, path) for path in files):
        raise ValueError(f"{output}: it is an input, so it cannot be the output too")


@contextmanager
def open_data(path: str, *, rewinds: bool = False) -> Iterator[TextIO]:
    """If the caller `rewinds`, a pipe is first copied to a temporary file."""
    source = 0 if path == STANDARD_INPUT else path
    with ExitStack() as stack:
        raw: IO[bytes] = stack.enter_context(open(source, "rb", closefd=source != 0))
        if rewinds and (source == 0 or not os.path.isfile(path)):
            from tempfile import TemporaryFile  # slow to import

            shutil.copyfileobj(raw, raw := stack.enter_context(TemporaryFile()))
            raw.seek(0)
        codec = import_module(name) if (name := _codec(path)) else None
        try:
            yield stack.enter_context(TextIOWrapper(codec.open(raw) if codec else raw, **DECODING))
        except (EOFError, OSError, getattr(codec, "LZMAError", zlib.error)) as error:
            if codec is None or getattr(error, "errno", None) is not None:  # the system's error
                raise
            raise ValueError(f"it cannot be decompressed: {error}") from None


def _codec(path: str) -> str | None:
    return CODECS.get(os.path.splitext(path)[1].lower())


def read_blocks(
    file: TextIO, path: str, context: Context, verbose: bool, whole: bool = False
) -> Iterator[FileRows]:
    """The `whole` file is one block."""
    reader, is_plain = DataReader(), os.path.isfile(path) and not _codec(path)
    size = os.path.getsize(path) if is_plain else None
    with progress_bar(verbose, path, total=size, **BAR) as bar:
        while text := file.read(BLOCK_CHARACTERS) + file.readline():
            if reader.add(text, context) > 0 and not whole:
                yield FileRows(*reader.take(Csr))
            if bar is not None:
                bar.update(len(text))
    if reader.count == 0:
        raise ValueError("the file has no rows")
    if whole:
        yield FileRows(*reader.take(Csr))


def as_matrix(entries: Csr, least_width: int = 1) -> Matrix:
    rows, width = entries.shape[0], max(entries.shape[1], least_width)
    entries, small = entries._replace(shape=(rows, width)), rows * width <= MOST_NARROW_VALUES
    if rows * width <= VALUES_AN_ENTRY * len(entries.data) or (small and width <= NARROW_COLUMNS):
        return _dense(entries)
    return entries.to_scipy()


def kernel_values(rows: FileRows) -> tuple[Floats, Floats]:
    """Index 0, and the values of a precomputed kernel, which every row must list in full."""
    entries, count = rows.entries, max(rows.entries.shape[1] - 1, 0)
    listed = np.bincount(entries.rows[entries.indices > 0], minlength=len(rows.y))
    rows.refuse(listed < count, f"a precomputed kernel needs every index up to {count}, zeros too")
    values = _dense(entries._replace(shape=(len(listed), count + 1)))
    return values[:, 0], values[:, 1:]


def _dense(entries: Csr) -> Floats:
    values = np.zeros(entries.shape)
    values[entries.rows, entries.indices] = entries.data
    return values
