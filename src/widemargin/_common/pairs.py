"""One-vs-one bookkeeping: the list of problems, and the layout of ``dual_coef_``.

Pairs come in the order (0, 1), (0, 2) ... (1, 2) ..., and a positive score favours the first
class. The exception is scikit-learn's: of only two classes, a positive score favours class 1.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from widemargin._common.sparse import Csr
from widemargin._common.types import Bools, Floats, Ints

REST = -1  # in place of a class: all the others


class Problems(NamedTuple):
    """A model's decision functions. Without classes, both sides are `REST`."""

    output: Ints  # the column of y
    positive: Ints  # the class that a positive score favours
    negative: Ints


@lru_cache(maxsize=8)
def one_vs_one(classes: int, outputs: int = 1) -> Problems:
    """Each output's pairs in turn; without classes, one problem for each output."""
    both = sides(classes) if classes else ([REST], [REST])
    output = np.repeat(np.arange(outputs), pair_count(classes))
    return Problems(output, *(np.tile(side, outputs) for side in both))


def pair_count(classes: int) -> int:
    return max(classes * (classes - 1) // 2, 1)


@lru_cache(maxsize=8)
def sides(classes: int) -> tuple[Ints, Ints]:
    """The class that a positive score favours in each pair, and the other."""
    first, second = np.triu_indices(classes, 1)
    return (second, first) if classes == 2 else (first, second)


def pair_index(one: Ints, other: Ints, classes: int) -> Ints:
    low, high = np.minimum(one, other), np.maximum(one, other)
    index: Ints = low * (2 * classes - low - 3) // 2 + high - 1
    return index


def usual_order(classes: int) -> Ints:
    return np.array([1, 0]) if classes == 2 else np.arange(classes)


def wins_at_zero(order: Ints) -> Bools:
    """Whether each pair's positive class is the later in `order`, and so wins a score of zero."""
    rank = np.argsort(order)
    positive, negative = sides(len(order))
    later: Bools = rank[positive] > rank[negative]
    return later


def own_pairs(labels: Ints, classes: int) -> tuple[Ints, Floats]:
    """For each row, the problems that it is in, and its sign y in each.

    Those are the classes - 1 pairs of its class or, for a matrix of indicators, all the problems.
    """
    if labels.ndim == 2:
        return np.broadcast_to(np.arange(labels.shape[1]), labels.shape), 2.0 * labels - 1
    own = labels[:, None].astype(np.intp)
    others = np.arange(classes - 1) + (np.arange(classes - 1) >= own)
    pairs = pair_index(own, others, classes)
    return pairs, np.where(sides(classes)[0][pairs] == own, 1.0, -1.0)


def vector_classes(n_support: Ints) -> Ints:
    """The class of each support vector, as those are sorted by class."""
    return np.repeat(np.arange(len(n_support)), n_support)


def to_dual_coef(coefficients: Csr, n_support: Ints) -> Floats:
    """From problems by vectors to the layout of ``dual_coef_``.

    There a vector's column holds its coefficients against each other class, in order. With fewer
    than three classes, a row is a problem.
    """
    classes, slots, vectors = len(n_support), coefficients.rows, coefficients.indices
    if classes > 2:
        own = vector_classes(n_support)[vectors]
        other = np.add(*sides(classes))[slots] - own
        slots = other - (other > own)
    dual_coef = np.zeros((classes - 1 if classes > 2 else coefficients.shape[0], n_support.sum()))
    dual_coef[slots, vectors] = coefficients.data
    return dual_coef


def from_dual_coef(dual_coef: Floats, n_support: Ints) -> Csr:
    """The inverse of `to_dual_coef`."""
    classes, (slots, vectors) = len(n_support), np.nonzero(dual_coef)
    values = dual_coef[slots, vectors]
    if classes <= 2:
        return Csr.of_entries(values, slots, vectors, (len(dual_coef), dual_coef.shape[1]))
    own = vector_classes(n_support)[vectors]
    pairs = pair_index(own, slots + (slots >= own), classes)
    return Csr.of_entries(values, pairs, vectors, (pair_count(classes), dual_coef.shape[1]))
