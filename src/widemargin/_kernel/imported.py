"""What a model from LIBSVM or scikit-learn keeps, so as to predict as it did there."""

from typing import NamedTuple

from widemargin._common.types import Floats, Ints

DENSITY_MARKS = 10


class Imported(NamedTuple):
    label_order: Ints | None = None  # class indices; the earlier wins a tied vote
    any_width: bool = False  # a LIBSVM file does not say how many columns there were
    # LIBSVM's probability models for regression and for one class.
    noise_scale: float | None = None
    density_marks: Floats | None = None
    zero_based: bool = False  # whether column j is index j of a LIBSVM file, not j + 1
