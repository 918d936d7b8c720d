"""Evaluates decision functions that share support vectors, and keeps what that needs."""

from dataclasses import dataclass, field

import numpy as np

from widemargin import _core
from widemargin._common.cached import cached_property
from widemargin._common.context import Context
from widemargin._common.report import finite_scores
from widemargin._common.rows import row_batches, row_count, take_rows
from widemargin._common.sparse import Csr, UsedColumns, squares_beyond, with_width
from widemargin._common.types import Data, Floats, Ints, Matrix
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.weights import weights_of

UNDECIDED = -1


@dataclass(eq=False)
class Predictor:
    kernel: Kernel
    support: Ints
    vectors: Data
    coefficients: Csr
    intercept: Floats
    classes: int  # if positive, the functions are its pairs
    any_width: bool = False  # missing columns of X are zero, and so are the vectors' further ones
    _packed: dict[_core.Isa, _core.Predictor] = field(default_factory=dict, init=False)
    _norms: Floats | None = field(default=None, init=False)

    def decide(self, X: Data, context: Context) -> Floats:
        """Decision values, rows by functions."""
        if len(self.support) == 0:
            return np.tile(self.intercept, (row_count(X), 1))
        if self.kernel.spec.is_given:
            batches = row_batches(row_count(X), len(self.support))
            return finite_scores(np.vstack([self._decide_given(take_rows(X, b)) for b in batches]))
        scores = self._core(context).decide(self._compact(X), context)
        if self._has_further_distance(X):
            fading = np.exp(-self.kernel.gamma * squares_beyond(X, self._width))[:, None]
            faded = (scores - self.intercept) * fading + self.intercept
            scores = np.where(fading < 1, faded, scores)
        return finite_scores(scores)

    def screen(self, X: Data, context: Context) -> Ints:
        """Each row's class by vote, or `UNDECIDED` where that needs `decide`."""
        if len(self.support) == 0 or self.kernel.spec.is_given:
            return np.full(row_count(X), UNDECIDED)
        winners = self._core(context).screen(self._compact(X), context)
        if self._has_further_distance(X):
            winners[squares_beyond(X, self._width) > 0] = UNDECIDED
        return winners

    def squared_norms(self, context: Context) -> Floats:
        if self._norms is None:
            self._norms = self._compute_squared_norms(context)
        return self._norms

    @cached_property
    def linear_weights(self) -> Matrix:
        """w of each function under the linear kernel; sparse if the support vectors are."""
        weights = self._compact_weights
        return self._columns.expand(weights) if self._columns else weights

    def _compute_squared_norms(self, context: Context) -> Floats:
        if self.kernel.name == "linear":
            weights = self._compact_weights
            return np.asarray((weights * weights).sum(axis=1))
        norms = np.zeros(len(self.intercept))
        by_vector = self.coefficients.to_scipy().T.tocsr()
        for rows in row_batches(len(self.support), len(norms)) if len(self.support) else ():
            values = self.decide(take_rows(self.vectors, rows), context) - self.intercept
            norms += by_vector[rows].multiply(values).sum(axis=0)
        return np.maximum(norms, 0) if self.kernel.spec.is_semidefinite(self.kernel) else norms

    @property
    def _width(self) -> int:
        return int(self.vectors.shape[1])

    def _has_further_distance(self, X: Matrix) -> bool:
        """Columns beyond the vectors' add nothing to x.z, but scale a row's RBF values alike."""
        return self.any_width and self.kernel.name == "rbf" and X.shape[1] > self._width

    def _decide_given(self, X: Data) -> Floats:
        if self.kernel.function is None:
            if X.shape[1] <= self.support.max():
                raise ValueError(
                    f"X has {X.shape[1]} columns of kernel values, but the model needs those "
                    f"against training row {self.support.max() + 1}."
                )
            values = X[:, self.support]
        else:
            values = self.kernel.call(X, self.vectors)
        scores: Floats = (self.coefficients.to_scipy() @ values.T).T + self.intercept
        return scores

    @cached_property
    def _columns(self) -> UsedColumns | None:
        return UsedColumns.if_needed(self.vectors)

    def _compact(self, X: Matrix) -> Matrix:
        if self.any_width:
            X = with_width(X, self._width)
        return self._columns.compact(X) if self._columns else X

    @cached_property
    def _compact_weights(self) -> Matrix:
        return weights_of(self.coefficients, self._compact(self.vectors))

    def _core(self, context: Context) -> _core.Predictor:
        """One for each instruction set, as it packs the support vectors for that set's tiles."""
        if context.isa not in self._packed:
            vectors, coefficients = self._compact(self.vectors), self.coefficients
            if self.kernel.name == "linear":  # each function is its own w
                count, each = len(self.intercept), np.arange(len(self.intercept) + 1)
                vectors = self._compact_weights
                coefficients = Csr(np.ones(count), each[:-1], each, (count, count))
            self._packed[context.isa] = _core.Predictor(
                self.kernel, vectors, coefficients, self.intercept, self.classes, context
            )
        return self._packed[context.isa]
