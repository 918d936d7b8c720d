"""What a linear fit is told, in plain values."""

from typing import NamedTuple

from widemargin._core import Method

# As for the values of X, whose squares the solvers sum.
LARGEST_VALUE = 1e60


class Objective(NamedTuple):
    """See csrc/linear/train.h."""

    C: float
    epsilon: float = 0.0
    intercept_scaling: float = 1.0  # zero for no intercept
    squared: bool = False
    l1: bool = False
    free_intercept: bool = False


class Contrast(NamedTuple):
    """One class against another or the rest, with a factor on each side's weights."""

    positive: int
    negative: int
    positive_factor: float = 1.0
    negative_factor: float = 1.0


class LinearOptions(NamedTuple):
    tol: float
    max_steps: int
    multipliers: bool = False  # whether to return them
    method: Method = Method.automatic  # tests choose another


class LinearSettings(NamedTuple):
    objective: Objective
    options: LinearOptions
    crammer_singer: bool = False
