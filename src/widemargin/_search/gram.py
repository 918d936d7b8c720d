"""Kernel matrices that several fits share, where looking a value up beats computing it.

One matrix serves every C and every fold, in training and in scoring. One matrix of dot products
or squared distances serves every gamma, degree and coef0. All values are float64.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms

from widemargin import _core
from widemargin._common.cached import cached_property
from widemargin._common.context import Context
from widemargin._common.rows import row_batches
from widemargin._common.sparse import Csr
from widemargin._common.task import Examples, Task
from widemargin._common.types import Data, Floats, Ints, Matrix
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.linear_kernel import ROWS_A_COLUMN
from widemargin._kernel.local import LocalKernelTrainer
from widemargin._kernel.model import KernelModel
from widemargin._kernel.predictor import Predictor
from widemargin._kernel.settings import KernelSettings
from widemargin._search.candidates import grouped
from widemargin._search.scales import without_unused_columns

# Calls a function on each slice of rows, side by side.
ForEach: TypeAlias = Callable[[Callable[[slice], None], list[slice]], Any]

BASES = {"rbf": "distances", "linear": "products", "poly": "products", "sigmoid": "products"}
SHAREABLE = (*BASES, "laplacian", "chi2")

# Measured costs for each entry of the matrix, in units of one feature of one dot product.
LOOKUP_WIDTH = 100  # at this many features, computing a value costs what looking it up does
SHARE_PER_FIT = 0.15  # a two-class fit and its scoring compute this share of a symmetric matrix
MANY_CLASSES = 3  # pairs of classes each compute their own values
NO_DOT_PRODUCT = 3  # laplacian and chi2 against the others
LINK_COST = 300  # exp or tanh in NumPy, with the memory traffic
HANDOVER_COST = 5e8  # not per entry: starting and joining the threads for one more matrix

# Enough rows to fill the core's tiles, and few enough to stay in the processor's cache.
BLOCK_ROWS = 128
# |x|^2 + |z|^2 - 2 x.z is off by about 1e-16 |x|^2. Up to this gamma |x|^2, K keeps 12 digits.
LARGEST_EXPONENT = 1e3
# The solver centres the rows under the linear kernel, and a shared matrix cannot. Up to this ratio
# of mean |x|^2 to variance, that costs no digits that matter.
LARGEST_OFFSET = 100


def worth_sharing(X: Matrix, fits: Mapping[Kernel, int], classes: int, budget: int) -> list[Kernel]:
    """Those kernels whose matrix fits in `budget` bytes, and saves more than it costs."""
    entries = X.shape[0] ** 2
    if 8 * entries > budget:
        return []
    width = X.nnz / X.shape[0] if sp.issparse(X) else X.shape[1]
    share = SHARE_PER_FIT * (MANY_CLASSES if classes > 2 else 1)
    if Kernel("linear") in fits and not _suits_linear_kernel(X, classes):
        fits = {kernel: count for kernel, count in fits.items() if kernel.name != "linear"}
    chosen = []
    for base, kernels in grouped(fits, lambda kernel: BASES.get(kernel.name)).items():
        cost = width * (1 if base else NO_DOT_PRODUCT)
        once = cost if base and 16 * entries <= budget else 0
        each = cost - once + LINK_COST + HANDOVER_COST / entries
        gains = {kernel: fits[kernel] * share * (cost - LOOKUP_WIDTH) - each for kernel in kernels}
        if sum(gain for gain in gains.values() if gain > 0) > once:
            chosen += [kernel for kernel in kernels if gains[kernel] > 0]
    return chosen


def _suits_linear_kernel(X: Matrix, classes: int) -> bool:
    """On many rows a column, the linear solvers do the work, and need no kernel values."""
    if X.shape[0] / max(classes / 2, 1) >= ROWS_A_COLUMN * X.shape[1]:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        squares = float(row_norms(X, squared=True).mean())
        variance = squares - float(np.square(without_unused_columns(X).mean(axis=0)).sum())
    return squares < LARGEST_OFFSET * variance


def kernel_matrices(
    X: Matrix, kernels: list[Kernel], budget: int, for_each: ForEach
) -> Iterator[tuple[Kernel, Floats | None]]:
    """Each kernel's matrix in turn, in the same memory; None where it overflows."""
    if not kernels:
        return
    X = without_unused_columns(X)
    rows = X.shape[0]
    blocks = list(gen_batches(rows, BLOCK_ROWS))
    K = np.empty((rows, rows))
    for base, family in grouped(kernels, lambda kernel: BASES.get(kernel.name)).items():
        stored = None  # before the next is made, as the budget has room for one
        keeps = len(family) > 1 and 2 * K.nbytes <= budget
        points, derived = _derivable(X, base, family) if base and keeps else (X, [])
        if derived:
            stored = np.empty_like(K)
            squares = row_norms(points, squared=True) if base == "distances" else None
            for_each(partial(_fill, stored, Kernel("linear"), points, squares), blocks)
        for kernel in family:
            if stored is not None and kernel in derived:
                for_each(partial(_link, K, kernel, stored), blocks)
            else:
                for_each(partial(_fill, K, kernel, X, None), blocks)
            yield kernel, None if kernel.name in ("poly", "sigmoid") and _overflows(K) else K


def _derivable(X: Matrix, base: str, kernels: list[Kernel]) -> tuple[Matrix, list[Kernel]]:
    """The points to take dot products of, and the kernels that follow accurately from those."""
    if base == "products":
        return X, kernels
    with np.errstate(over="ignore", invalid="ignore"):
        points = X if sp.issparse(X) else X - X.mean(axis=0, dtype=np.float64)
        largest = float(row_norms(points, squared=True).max())
    return points, [kernel for kernel in kernels if kernel.gamma * largest <= LARGEST_EXPONENT]


def _fill(K: Floats, kernel: Kernel, X: Matrix, squares: Floats | None, rows: slice) -> None:
    """Those columns from the diagonal down, and their mirror; as distances, given |x|^2."""
    count, below = rows.stop - rows.start, slice(rows.start, None)
    context, identity = Context.start(1), sp.csr_array(sp.identity(count))
    predictor = _core.Predictor(kernel, X[rows], identity, np.zeros(count), context)
    block = predictor.evaluate(X[below], _core.Readout(_core.ReadoutKind.scores, count), context)
    if squares is not None:
        block *= -2
        block += squares[below, None]
        block += squares[rows]
        np.maximum(block, 0, out=block)
        np.fill_diagonal(block, 0)
    K[below, rows] = block
    K[rows, below] = block.T


def _link(K: Floats, kernel: Kernel, base: Floats, rows: slice) -> None:
    """Those rows from the diagonal on, and their mirror."""
    beyond = slice(rows.start, None)
    block = K[rows, beyond]
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        if kernel.name == "rbf":
            np.exp(np.multiply(base[rows, beyond], -kernel.gamma, out=block), out=block)
        elif kernel.name == "sigmoid":
            np.tanh(kernel.gamma * base[rows, beyond] + kernel.coef0, out=block)
        elif kernel.name == "linear":
            block[:] = base[rows, beyond]
        else:
            np.power(kernel.gamma * base[rows, beyond] + kernel.coef0, kernel.degree, out=block)
    K[rows.stop :, rows] = K[rows, rows.stop :].T


def _overflows(K: Floats) -> bool:
    return not np.isfinite([K.min(), K.max()]).all()


class Gram(NamedTuple):
    """A kernel's matrix, and where a fold's rows lie in it."""

    kernel: Kernel
    values: Floats
    X: Matrix
    train: Ints
    test: Ints

    def is_held_out(self, X: Matrix) -> bool:
        if X.shape[0] != len(self.test) or sp.issparse(X) != sp.issparse(self.X):
            return False
        held_out = self.X[self.test]
        return bool((held_out != X).nnz == 0 if sp.issparse(X) else np.array_equal(held_out, X))


class GramTrainer(LocalKernelTrainer):
    """Solves on the shared matrix, where the rows of other folds have weight zero."""

    def __init__(self, settings: KernelSettings, examples: Examples, gram: Gram) -> None:
        super().__init__(settings, examples)
        self.gram = gram

    def solve_task(
        self, kernel: Kernel, task: Task, start: Csr | None, context: Context
    ) -> dict[str, Any]:
        if kernel != self.gram.kernel:
            return super().solve_task(kernel, task, start, context)
        assert task.targets is not None
        train, K = self.gram.train, self.gram.values
        targets: Any = np.zeros(len(K), task.targets.dtype)
        place = np.zeros(len(K), np.intp)
        targets[train], place[train] = task.targets, np.arange(len(train))
        weights = np.bincount(train, task.weights, len(K)).astype(np.float64)  # a row may repeat
        if start is not None:
            start = start._replace(indices=train[start.indices], shape=(start.shape[0], len(K)))
        machine, _, options, _ = self.settings
        task = task._replace(weights=weights, targets=targets)
        raw = _core.train(machine, Kernel("precomputed"), K, task, start, options, context)
        return raw | {"samples": place[raw["samples"]]}


@dataclass(frozen=True, eq=False, kw_only=True)
class GramModel(KernelModel):
    gram: Gram

    @classmethod
    def of(cls, model: KernelModel, gram: Gram) -> "GramModel":
        return cls(**{field.name: getattr(model, field.name) for field in fields(model)}, gram=gram)

    @cached_property
    def predictor(self) -> Predictor:
        parts = self.support, self.support_vectors, self.coefficients, self.intercept
        return GramPredictor(self.kernel, *parts, self.label_order, gram=self.gram)


@dataclass(eq=False, kw_only=True)
class GramPredictor(Predictor):
    """Looks up the values of the held-out rows, and computes any others as usual."""

    gram: Gram

    def evaluate(self, X: Data, readout: _core.Readout, context: Context) -> Floats:
        if not self.gram.is_held_out(X):
            return super().evaluate(X, readout, context)
        test, vectors = self.gram.test, self.gram.train[self.support]
        coefficients = self.coefficients.to_scipy()
        parts = [
            coefficients @ self.gram.values[np.ix_(vectors, test[rows])]
            for rows in row_batches(len(test), len(vectors))
        ]
        return readout.apply(np.hstack(parts).T + self.intercept, context)
