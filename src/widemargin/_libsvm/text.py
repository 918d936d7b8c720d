"""Feeds a text file to the core's reader; see csrc/text/reader.h."""

from collections.abc import Iterator
from typing import NamedTuple, TextIO

import numpy as np

from widemargin import _core
from widemargin._common.sparse import Csr
from widemargin._common.types import Bools, Floats, Ints

# Read at a time: enough rows to keep many threads busy, in some tens of megabytes.
BLOCK_CHARACTERS = 1 << 22
# A bad byte is then refused by its line, and is harmless in a comment.
DECODING = {"encoding": "utf-8-sig", "errors": "replace"}


class Rows(NamedTuple):
    leading: Floats  # the numbers before each row's entries
    entries: Csr  # column j is index j
    lines: Ints  # where each row stands in the file

    @classmethod
    def joined(cls, blocks: "list[Rows]") -> "Rows":
        leading, entries, lines = zip(*blocks, strict=True)
        data, indices, starts, shapes = zip(*entries, strict=True)
        indptr = np.concatenate([[0], *map(np.diff, starts)]).cumsum()
        shape = len(indptr) - 1, max(columns for _, columns in shapes)
        whole = Csr(np.concatenate(data), np.concatenate(indices), indptr, shape)
        return cls(np.concatenate(leading), whole, np.concatenate(lines))

    def refuse(self, bad: Bools, cause: str) -> None:
        """Raise for the first bad row, if there is one."""
        if bad.any():
            raise ValueError(f"line {self.lines[bad.argmax()]}: {cause}")


class Text:
    """Reads on through a file, past blank lines and comments."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.line = self.characters = 0  # read so far
        self.cut_short = False  # whether that includes a last row without a line ending

    def words(self) -> list[str]:
        """Those of the next line; none at the end."""
        while line := self._file.readline():
            self.line += 1
            if words := line.partition("#")[0].split():
                self.cut_short = not line.endswith("\n")
                return words
        return []

    def blocks(self, leading: int, name: str) -> Iterator[Rows]:
        """The remaining lines. Each starts with `leading` numbers, which messages call `name`."""
        while text := self._file.read(BLOCK_CHARACTERS) + self._file.readline():
            self.characters += len(text)
            end = text.rfind("\n") + 1
            yield self._read(text[:end], leading, name)
            if text[end:].partition("#")[0].strip():
                self.cut_short = True
                yield self._read(text[end:], leading, name)

    def rest(self, leading: int, name: str) -> Rows:
        return Rows.joined([self._read("", leading, name), *self.blocks(leading, name)])

    def _read(self, text: str, leading: int, name: str) -> Rows:
        numbers, entries, lines, self.line = _core.read_rows(text, self.line, leading, name)
        return Rows(numbers, Csr(*entries), lines)


def numbers(words: list[str], line: int) -> Floats:
    return _core.read_rows(" ".join(words), line - 1, len(words), "value")[0].ravel()
