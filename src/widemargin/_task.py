"""What a trainer, kernel or linear, is asked to learn."""

from typing import NamedTuple

from widemargin._types import Floats, Ints


class Task(NamedTuple):
    """What to learn from the rows. A row of weight zero is left out."""

    weights: Floats
    targets: Floats | Ints | None = None  # class indices, if there are classes
    classes: int = 0
