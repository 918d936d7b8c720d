"""Linear maps of columns, and svm-scale's file of them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from widemargin._cli.data import about
from widemargin._common.atomic import replacing
from widemargin._common.types import Floats, Ints


class Scaling(NamedTuple):
    """Takes each column's `least` to `lower`, and its `greatest` to `upper`."""

    lower: float
    upper: float
    columns: Ints  # ascending, from zero
    least: Floats
    greatest: Floats

    @classmethod
    def of_targets(cls, lower: float, upper: float, least: float, greatest: float) -> "Scaling":
        return cls(lower, upper, np.array([0]), np.array([least]), np.array([greatest]))

    def without_constants(self) -> "Scaling":
        kept = self.least != self.greatest
        return Scaling(*self[:2], self.columns[kept], self.least[kept], self.greatest[kept])

    def apply(self, values: Floats, places: Any) -> Floats:
        """Scale values of the columns ``self.columns[places]``. Both ends come out exactly."""
        least, greatest = self.least[places], self.greatest[places]
        with np.errstate(all="ignore"):
            spans = greatest - least
            scaled = self.lower + (self.upper - self.lower) * (values - least) / spans
        scaled = np.select([values == least, values == greatest], [self.lower, self.upper], scaled)
        if not (np.isfinite(scaled).all() and np.isfinite(spans).all()):
            raise ValueError("a value cannot be scaled: its range is empty, or overflows float64")
        return scaled


def save_ranges(path: str, features: Scaling, targets: Scaling | None) -> None:
    rows: list[Any] = []
    if targets is not None:
        rows += [["y"], targets[:2], [targets.least[0], targets.greatest[0]]]
    rows += [["x"], features[:2], *zip(features.columns + 1, *features[3:], strict=True)]
    with replacing(path) as file:
        for row in rows:
            words = (word if isinstance(word, str) else f"{word:.17g}" for word in row)
            file.write(f"{' '.join(words)}\n".encode())


def load_ranges(path: str) -> tuple[Scaling, Scaling | None]:
    """The scaling of the features, and that of the targets if there is one."""
    with about(path), open(path, encoding="utf-8-sig", errors="replace") as file:
        lines = _Lines(file)
        targets = None
        if lines.section("x", "y") == "y":
            targets = Scaling.of_targets(*lines.limits(), *lines.numbers("least greatest"))
            lines.section("x")
        lower, upper = lines.limits()
        table = np.array(list(lines.ranges())).reshape(-1, 3)
    features = Scaling(lower, upper, table[:, 0].astype(np.int64) - 1, table[:, 1], table[:, 2])
    return features.without_constants(), targets


class _Lines:
    def __init__(self, file: Iterator[str]) -> None:
        numbered = enumerate((line.partition("#")[0].split() for line in file), 1)
        self._left = [(number, words) for number, words in numbered if words][::-1]
        self._number = 0

    def section(self, *names: str) -> str:
        wanted = f"{' or '.join(names)}, as in a UTF-8 file of ranges from -s"
        words = self._next(wanted)
        self._check(len(words) == 1 and words[0] in names, wanted)
        return words[0]

    def limits(self) -> tuple[float, float]:
        lower, upper = self.numbers("lower upper")
        self._check(lower < upper, "a lower limit below the upper")
        return lower, upper

    def ranges(self) -> Iterator[list[float]]:
        previous = 0.0
        while self._left:
            index, least, greatest = self.numbers("index least greatest")
            self._check(previous < index < 2**31 and index % 1 == 0, "ascending one-based indices")
            self._check(least <= greatest, "the least value before the greatest")
            previous = index
            yield [index, least, greatest]

    def numbers(self, names: str) -> list[float]:
        words = self._next(f"'{names}'")
        try:
            values = [float(word) for word in words]
        except ValueError:
            values = []
        valid = len(values) == len(names.split()) and all(map(math.isfinite, values))
        self._check(valid, f"the numbers '{names}'")
        return values

    def _next(self, wanted: str) -> list[str]:
        if not self._left:
            raise ValueError(f"the file ends early; expected {wanted}")
        self._number, words = self._left.pop()
        return words

    def _check(self, condition: bool, wanted: str) -> None:
        if not condition:
            raise ValueError(f"line {self._number}: expected {wanted}")
