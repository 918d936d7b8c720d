"""Reads data files, through scikit-learn's loader."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from widemargin._common.types import Floats, Ints, Matrix


class Rows(NamedTuple):
    X: Matrix  # CSR. Under a precomputed kernel, column 0 holds the serial numbers.
    y: Floats
    lines: Ints  # where each row stands in the file

    def refuse(self, bad: Ints, cause: str) -> None:
        """Raise for the first of the rows `bad`, if there is one."""
        if len(bad) > 0:
            raise ValueError(f"line {self.lines[bad[0]]}: {cause}")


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
    if os.path.isfile(output) and any(os.path.samefile(output, path) for path in inputs):
        raise ValueError(f"{output}: it is an input, so it cannot be the output too")


def read_rows(path: str, *, precomputed: bool = False) -> Rows:
    with about(path), open(path, encoding="utf-8-sig", errors="replace") as file:
        feed = _Feed(file)
        try:
            X, y = load_svmlight_file(feed, zero_based=precomputed)
        except (ValueError, OverflowError):
            cause = _diagnose(feed.line, 0 if precomputed else 1)
            raise ValueError(f"line {feed.numbers[-1]}: {cause}") from None
        if len(y) == 0:
            raise ValueError("the file has no rows")
        rows = Rows(sp.csr_array(X), y, np.array(feed.numbers))
        rows.refuse(np.flatnonzero(~np.isfinite(y)), "the label is NaN or infinite")
        holders = np.searchsorted(X.indptr, np.flatnonzero(~np.isfinite(X.data)), "right") - 1
        rows.refuse(holders, "a value is NaN or infinite")
    return rows


class _Feed:
    """Gives the loader its lines as bytes, and remembers where it stands."""

    def __init__(self, file: Iterable[str]) -> None:
        self._file = file
        self.line = ""
        self.numbers: list[int] = []

    def __iter__(self) -> Iterator[bytes]:
        for number, line in enumerate(self._file, 1):
            self.line = line.partition("#")[0].strip()
            if self.line:
                self.numbers.append(number)
                yield self.line.encode()

    def read(self) -> bytes:
        """The loader knows a file by this method."""
        return b"".join(line + b"\n" for line in self)


def _diagnose(line: str, first_index: int) -> str:
    """Why the loader refused a line."""
    if "\0" in line or "\N{REPLACEMENT CHARACTER}" in line:
        return "this is not UTF-8 text; if it is compressed or UTF-16, convert it"
    expected = "expected 'label index:value index:value ...'"
    if ":" not in line and re.search("[,;]", line):
        return f"this looks like CSV; {expected}"
    label, *words = re.split("[ \t]+", line)
    if not _is_number(label):
        return f"the label {label!a:.40} is not a number; {expected}"
    previous = first_index - 1
    for word in words[1:] if words and words[0].startswith("qid:") else words:
        index, _, value = word.partition(":")
        if not (re.fullmatch(r"[-+]?[0-9]{1,30}", index) and _is_number(value)):
            return f"{word!a:.40} is not index:value, with a whole index and a number such as 1.5"
        if int(index) < first_index:
            hint = " (index 0 is for a precomputed kernel, -t 4)" if int(index) == 0 else ""
            return f"found index {index}, but indices are one-based{hint}"
        if int(index) <= previous:
            return f"index {index} follows {previous}, but indices must ascend"
        if (previous := int(index)) >= 2**31:
            return f"index {index} is too large"
    return expected


def _is_number(word: str) -> bool:
    try:
        float(word.encode())
    except ValueError:
        return False
    return True


def kernel_values(rows: Rows) -> Floats:
    """The values of a precomputed kernel, which every row must list in full."""
    X = rows.X[:, 1:]
    short = np.flatnonzero(np.diff(X.indptr) < X.shape[1])
    rows.refuse(short, f"a precomputed kernel needs every index up to {X.shape[1]}, zeros too")
    values: Floats = X.toarray()
    return values
