"""One-vs-one bookkeeping.

Pairs come in the order (0, 1), (0, 2) ... (1, 2) ..., and a positive score favours the first
class. The exception is scikit-learn's: of only two classes, a positive score favours class 1.
"""

from functools import lru_cache

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from widemargin._types import Floats, Ints, Matrix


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


def _sum_by_class(if_positive: Floats, if_negative: Floats, classes: int) -> Floats:
    positive, negative = sides(classes)
    rows = len(if_positive)
    base = classes * np.arange(rows)[:, None]
    sums = np.bincount((base + positive).ravel(), if_positive.ravel(), rows * classes)
    sums += np.bincount((base + negative).ravel(), if_negative.ravel(), rows * classes)
    return sums.reshape(rows, classes).astype(np.float64, copy=False)


def votes(scores: Floats | NDArray[np.bool_], classes: int) -> Floats:
    won = (scores > 0).astype(np.float64)
    return _sum_by_class(won, 1 - won, classes)


def usual_order(classes: int) -> Ints:
    return np.array([1, 0]) if classes == 2 else np.arange(classes)


def wins_at_zero(order: Ints) -> NDArray[np.bool_]:
    """Whether each pair's positive class is the later in `order`, and so wins a score of zero."""
    rank = np.argsort(order)
    positive, negative = sides(len(order))
    later: NDArray[np.bool_] = rank[positive] > rank[negative]
    return later


def elect(scores: Floats, order: Ints) -> Ints:
    """Each row's class by vote. Of classes with equal votes, the first in `order` wins."""
    won = np.where(wins_at_zero(order), scores >= 0, scores > 0)
    winners: Ints = order[votes(won, len(order))[:, order].argmax(axis=1)]
    return winners


def one_vs_rest(scores: Floats, classes: int) -> Floats:
    """Votes, plus each class's summed scores squeezed into (-1/3, 1/3) to break ties."""
    confidence = _sum_by_class(scores, -scores, classes)
    values: Floats = votes(scores, classes) + confidence / (3 * (np.abs(confidence) + 1))
    return values


def own_pairs(labels: Ints, classes: int) -> tuple[Ints, Floats]:
    """For each row, the classes - 1 pairs that its class is in, and its sign y in each."""
    own = labels[:, None].astype(np.intp)
    others = np.arange(classes - 1) + (np.arange(classes - 1) >= own)
    pairs = pair_index(own, others, classes)
    return pairs, np.where(sides(classes)[0][pairs] == own, 1.0, -1.0)


def to_dual_coef(
    row_start: Ints, vectors: Ints, values: Floats, vector_labels: Ints, classes: int
) -> Floats:
    """From CSR parts, pairs by vectors, to the layout of ``dual_coef_``.

    There a vector's column holds its coefficients against each other class, in order.
    """
    dual_coef = np.zeros((max(classes - 1, 1), len(vector_labels)))
    if classes <= 2:
        dual_coef[0, vectors] = values
        return dual_coef
    own = vector_labels[vectors]
    other = np.repeat(sum(sides(classes)), np.diff(row_start)) - own
    dual_coef[other - (other > own), vectors] = values
    return dual_coef


def from_dual_coef(dual_coef: Floats, n_support: Ints) -> Matrix:
    """The inverse of `to_dual_coef`, for vectors sorted by class."""
    classes = len(n_support)
    if classes <= 2:
        return sp.csr_array(dual_coef)
    vectors, slots = np.nonzero(dual_coef.T)
    own = np.repeat(np.arange(classes), n_support)[vectors]
    pairs = pair_index(own, slots + (slots >= own), classes)
    shape = pair_count(classes), dual_coef.shape[1]
    return sp.csr_array((dual_coef[slots, vectors], (pairs, vectors)), shape)
