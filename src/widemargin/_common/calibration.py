"""The sigmoids behind probabilities, and the folds that they are fitted on."""

from typing import Any, NamedTuple

import numpy as np

from widemargin._common.task import Task
from widemargin._common.types import Bools, Floats, Ints, Seed

FOLDS = 5
NEVER_HELD_OUT = -1


class Calibration(NamedTuple):
    """P(a function's positive side) = 1 / (1 + exp(slope f + offset))."""

    slopes: Floats
    offsets: Floats
    present: Bools  # by class: whether it had any weight
    converged: bool = True  # whether every fold reached tol
    decides: bool = False  # a model stored in format 1 predicts its most probable class

    @classmethod
    def of(cls, slopes: Floats, offsets: Floats, tasks: list[Task]) -> "Calibration":
        return cls(slopes, offsets, tasks[0].present() if len(tasks) == 1 else np.ones(2, bool))


def assign_folds(
    labels: Ints, weights: Floats, random_state: Seed, folds: int = FOLDS, least_rows: int = FOLDS
) -> Ints:
    """Stratified folds of the rows with weight.

    A class with fewer than `least_rows` is never held out: the loss of one row would bias the model
    against it so far as to invert the sigmoid.
    """
    rows = np.flatnonzero(weights)
    generator: Any = random_state
    if not isinstance(generator, np.random.RandomState):
        generator = np.random if random_state is None else np.random.RandomState(generator)
    rows = rows[generator.permutation(len(rows))]
    rows = rows[np.bincount(labels[rows])[labels[rows]] >= least_rows]
    fold_of = np.full(len(labels), NEVER_HELD_OUT)
    fold_of[rows[np.argsort(labels[rows], kind="stable")]] = np.arange(len(rows)) % folds
    return fold_of
