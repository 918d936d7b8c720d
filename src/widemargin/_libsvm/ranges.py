"""svm-scale's file of ranges."""

from typing import NamedTuple

import numpy as np

from widemargin import _core
from widemargin._common.atomic import replacing
from widemargin._common.types import Floats
from widemargin._libsvm.layout import are_ints
from widemargin._libsvm.text import DECODING, Text, numbers

Ends = tuple[float, float]


class Ranges(NamedTuple):
    limits: Ends  # what each feature's range becomes
    features: Floats  # rows of index, least value and greatest value
    targets: tuple[Ends, Ends] | None  # their limits and their range, if they are scaled


def write_ranges(ranges: Ranges, path: str) -> None:
    with replacing(path) as file:
        if ranges.targets is not None:
            file.write(b"y\n" + _core.write_table(ranges.targets))
        file.write(b"x\n" + _core.write_table([ranges.limits]) + _core.write_table(ranges.features))


def read_ranges(path: str) -> Ranges:
    with open(path, **DECODING) as file:
        text, targets = Text(file), None
        if (words := text.words()) == ["y"]:
            targets, words = (_limits(text), _ends(text, "least greatest")), text.words()
        _expect(text, words, words == ["x"], "x or y, as in a UTF-8 file of ranges from -s")
        limits, rows = _limits(text), text.rest(3, "value")
    index, least, greatest = rows.leading.T
    rows.refuse(np.diff(rows.entries.indptr) > 0, "expected 'index least greatest'")
    rows.refuse(~are_ints(index, 0) | (np.diff(index, prepend=-1) <= 0), "indices must ascend")
    rows.refuse(least > greatest, "expected the least value before the greatest")
    return Ranges(limits, rows.leading, targets)


def _limits(text: Text) -> Ends:
    lower, upper = _ends(text, "lower upper")
    if lower >= upper:
        raise ValueError(f"line {text.line}: expected a lower limit below the upper")
    return lower, upper


def _ends(text: Text, names: str) -> Ends:
    _expect(text, words := text.words(), len(words) == 2, f"the numbers '{names}'")
    low, high = numbers(words, text.line)
    return low, high


def _expect(text: Text, words: list[str], valid: bool, wanted: str) -> None:
    if not valid:
        where = f"line {text.line}:" if words else "the file ends early;"
        raise ValueError(f"{where} expected {wanted}")
