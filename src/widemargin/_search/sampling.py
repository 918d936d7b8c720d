"""How many rows a search without a grid can afford.

A kernel fit's work is rows times support vectors, so it depends on the data far more than on the
row count. It is counted, not timed, on samples of growing size: the same data gives the same search
on a busy computer as on an idle one.
The unit of work is one feature of one kernel value.
"""

import math

import numpy as np

from widemargin._common.rows import ranks_by_class
from widemargin._common.types import Floats, Ints
from widemargin._search.auto_grid import AutoGrid
from widemargin._search.candidates import Params
from widemargin._search.evaluation import Evaluation, Split
from widemargin._search.folds import SearchInputs

LINK_WORK = 8  # of a kernel value, beside its features
STEP_WORK = 3e4  # of one step of the solver
WORK_A_SECOND = 5e10  # about what two cores do
FIT_SECONDS = 0.25  # so that the 200 or so fits of a search take under a minute
CANDIDATES = 60  # a generous count, for both kernels
FIRST_ROWS = 1000
LEAST_ROWS = 5000  # without a time limit: fewer would blur the choice, to save little
GROWTH = 4
LEAST_GROWTH = 1.5  # nearer than this to the limit, another sample would tell nothing new
LEAST_OF_A_CLASS = 10  # rows that a sample keeps, however rare the class


def affordable_splits(
    inputs: SearchInputs, splits: list[Split], grid: list[Params], max_time: float | None
) -> list[Split]:
    """The splits, thinned if need be."""
    largest = max(splits, key=lambda split: len(split[0]))
    rows, least = len(largest[0]), LEAST_ROWS if max_time is None else FIRST_ROWS
    if rows <= least:
        return splits
    seconds = min(FIT_SECONDS, (max_time or math.inf) / (CANDIDATES * len(splits) * len(grid)))
    priorities, size = _priorities(inputs), FIRST_ROWS
    while True:
        probe = Evaluation(inputs, [_thin(largest, priorities, size)])
        work = max(_mean_work(probe, given) for given in grid)
        # Work grows no faster than the square of the rows.
        affordable = size * math.sqrt(seconds * WORK_A_SECOND / work) if work else math.inf
        if affordable >= rows:
            return splits
        if affordable < LEAST_GROWTH * size:
            break
        size = int(min(affordable, GROWTH * size))
    size = max(int(float(f"{affordable:.2g}")), least)
    return splits if size >= rows else [_thin(split, priorities, size) for split in splits]


def _mean_work(evaluation: Evaluation, given: Params) -> float:
    """Of a fit at the corners of the nonlinear grid; 0 if there is none."""
    auto_grid, rows = AutoGrid(evaluation, given), evaluation.rows
    outcomes = [evaluation.outcomes[number][0] for number in evaluation.run(auto_grid.corners())]
    if any(outcome.unfinished for outcome in outcomes):
        return math.inf
    value_work = auto_grid.scales.width + LINK_WORK
    works = [rows * (o.support * value_work + o.steps_a_row * STEP_WORK) for o in outcomes]
    return sum(works) / max(len(works), 1)


def _priorities(inputs: SearchInputs) -> Floats:
    """Rows enter a sample from the lowest up: at random, with the classes in proportion."""
    labels, rows = inputs.labels, len(inputs.labels)
    ranks = ranks_by_class(labels, np.random.default_rng(0).random(rows))
    shares = ranks / np.bincount(labels)[labels]
    priorities = np.where(ranks < LEAST_OF_A_CLASS, ranks - LEAST_OF_A_CLASS, shares)
    for name, weights in inputs.rows.params.items():
        if name.endswith("sample_weight") and np.shape(weights) == (rows,):
            priorities[np.asarray(weights) == 0] = np.inf
    return priorities


def _thin(split: Split, priorities: Floats, size: int) -> Split:
    """At most `size` rows on each side, in their order. No row changes sides."""

    def first(rows: Ints) -> Ints:
        return rows[np.sort(np.argsort(priorities[rows], kind="stable")[:size])]

    return first(split[0]), first(split[1])
