"""Evaluates decision functions that share support vectors, and keeps what that needs."""

from dataclasses import dataclass, field

import numpy as np
import scipy

from widemargin import _core
from widemargin._common.cached import cached_property
from widemargin._common.calibration import Calibration
from widemargin._common.context import Context
from widemargin._common.devices import Card
from widemargin._common.rows import row_batches, row_count, take_rows
from widemargin._common.sparse import (
    Csr,
    UsedColumns,
    is_sparse,
    squares_beyond,
    stored_values,
    with_width,
)
from widemargin._common.types import Data, Floats, Ints, Matrix
from widemargin._core import Readout, ReadoutKind
from widemargin._kernel.device import card_for, scorer_on
from widemargin._kernel.given import needs_all_rows
from widemargin._kernel.kernels import Kernel

# Under the linear kernel, sparse rows look their entries up in an index of the w, at this cost in
# columns of a tile and one more for each function. The choice must not depend on the batch, so it
# is made only where full rows are unlikely, and where the w would leave a panel partly empty.
LOOKUP_COST, LEAST_INDEXED_WIDTH, MOST_INDEXED_FUNCTIONS = 3, 10_000, 32


@dataclass(eq=False)
class Predictor:
    kernel: Kernel
    support: Ints
    vectors: Data
    coefficients: Csr
    intercept: Floats
    label_order: Ints  # of the classes that vote, if any: the earlier wins a tie
    any_width: bool = False  # missing columns of X are zero, and so are the vectors' further ones
    weights: Matrix | None = None  # see KernelModel
    training_rows: Data | None = None  # see KernelModel
    _packed: dict[_core.Isa | Card, _core.Predictor] = field(default_factory=dict, init=False)
    _norms: Floats | None = field(default=None, init=False)

    def decide(self, X: Data, context: Context) -> Floats:
        """Decision values, rows by functions."""
        return self.evaluate(X, Readout(ReadoutKind.scores, len(self.intercept)), context)

    def predict(self, X: Data, context: Context) -> Ints:
        """Each row's class index, by vote."""
        return self.evaluate(X, self._vote, context)[:, 0].astype(np.intp)

    def one_vs_rest(self, X: Data, context: Context) -> Floats:
        """Each class's votes, plus a fraction that breaks ties."""
        readout = Readout(ReadoutKind.one_vs_rest, len(self.intercept), len(self.label_order))
        return self.evaluate(X, readout, context)

    def probabilities(self, X: Data, calibration: Calibration, context: Context) -> Floats:
        shape = len(self.intercept), len(calibration.present)
        return self.evaluate(X, Readout(ReadoutKind.coupled, *shape, None, calibration), context)

    def evaluate(self, X: Data, readout: Readout, context: Context) -> Floats:
        core = self._core(context)
        if len(self.support) == 0:
            return core.evaluate(row_count(X), readout, context)
        if self.kernel.function is not None:
            batches = (take_rows(X, rows) for rows in row_batches(row_count(X), len(self.support)))
            blocks = map(self._call_kernel, batches)
            return np.vstack([core.evaluate(block, readout, context) for block in blocks])
        if self.kernel.name == "precomputed":
            if X.shape[1] <= self.support.max():
                raise ValueError(
                    f"X has {X.shape[1]} columns of kernel values, but the model needs those "
                    f"against training row {self.support.max() + 1}."
                )
            return core.evaluate(X, readout, context)
        # Columns beyond the vectors' add nothing to x.z, but scale a row's RBF values alike.
        fading = None
        if self.any_width and self.kernel.name == "rbf" and X.shape[1] > self.vectors.shape[1]:
            fading = np.exp(-self.kernel.gamma * squares_beyond(X, self.vectors.shape[1]))
        return core.evaluate(self._compact(X), readout, context, fading)

    def squared_norms(self, context: Context) -> Floats:
        if self._norms is None:
            self._norms = self._compute_squared_norms(context)
        return self._norms

    @cached_property
    def linear_weights(self) -> Matrix:
        """w of each function under the linear kernel; sparse if the support vectors are."""
        weights = (
            weights_of(self.coefficients, self.vectors) if self.weights is None else self.weights
        )
        stored_values(weights).setflags(write=False)
        return weights

    def _compute_squared_norms(self, context: Context) -> Floats:
        if self.kernel.name == "linear":
            weights = self.linear_weights
            return np.asarray((weights * weights).sum(axis=1))
        norms = np.zeros(len(self.intercept))
        by_vector = self.coefficients.to_scipy().T.tocsr()
        for rows in row_batches(len(self.support), len(norms)) if len(self.support) else ():
            values = self.decide(take_rows(self.vectors, rows), context) - self.intercept
            norms += by_vector[rows].multiply(values).sum(axis=0)
        return np.maximum(norms, 0) if self.kernel.spec.is_semidefinite(self.kernel) else norms

    def _call_kernel(self, X: Data) -> Floats:
        if self._needs_all_rows:
            return self.kernel.call(X, self.training_rows)[:, self.support]
        return self.kernel.call(X, self.vectors)

    @cached_property
    def _needs_all_rows(self) -> bool:
        rows = self.training_rows
        return rows is not None and needs_all_rows(self.kernel, rows, self.support)

    @cached_property
    def _vote(self) -> Readout:
        rank = np.argsort(self.label_order)
        return Readout(ReadoutKind.winner, len(self.intercept), len(rank), rank)

    @cached_property
    def _columns(self) -> UsedColumns | None:
        return UsedColumns.if_needed(
            self.linear_weights if self.kernel.name == "linear" else self.vectors
        )

    def _compact(self, X: Matrix) -> Matrix:
        if self.any_width:
            X = with_width(X, self.vectors.shape[1])
        return self._columns.compact(X) if self._columns else X

    def _terms(self) -> tuple[Matrix, Csr]:
        """The vectors and coefficients as the core takes them."""
        coefficients = self.coefficients
        if self.kernel.name == "precomputed":
            return 0, coefficients._replace(indices=self.support[coefficients.indices])
        if self.kernel.name == "callable" or len(self.support) == 0:
            return 0, coefficients
        if self.kernel.name == "linear":  # each function is its own w
            return self._compact(self.linear_weights), Csr.identity(len(self.intercept))
        return self._compact(self.vectors), coefficients

    def _is_indexed(self, weights: Matrix) -> bool:
        """Queries are taken to be about as sparse as the support vectors."""
        if self.kernel.name != "linear" or not (is_sparse(weights) and is_sparse(self.vectors)):
            return False
        functions, width = weights.shape
        suits = width >= LEAST_INDEXED_WIDTH and functions <= MOST_INDEXED_FUNCTIONS
        return bool(
            suits and (functions + LOOKUP_COST) * self.vectors.nnz < len(self.support) * width
        )

    def _core(self, context: Context) -> _core.Predictor:
        """One for each instruction set and card, as each packs the support vectors its own way."""
        if context.device != "cpu":
            card = card_for(self.kernel, self.vectors, context.device)
            if len(self.support) > 0:
                if card not in self._packed:
                    terms = *self._terms(), self.intercept
                    self._packed[card] = scorer_on(card, self.kernel, *terms, context)
                return self._packed[card]
        if context.isa not in self._packed:
            vectors, coefficients = self._terms()
            self._packed[context.isa] = _core.Predictor(
                self.kernel,
                vectors,
                coefficients,
                self.intercept,
                context,
                self._is_indexed(vectors),
            )
        return self._packed[context.isa]


def weights_of(coefficients: Csr, vectors: Matrix) -> Matrix:
    """coefficients @ vectors; sparse if the vectors are."""
    if columns := UsedColumns.if_needed(vectors):
        vectors = columns.compact(vectors)
    weights = _core.linear_weights(coefficients, vectors, Context.start(1))
    if isinstance(weights, tuple):
        weights = scipy.sparse.csr_array(weights, (coefficients.shape[0], vectors.shape[1]))
    return columns.expand(weights) if columns else weights
