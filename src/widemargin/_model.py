"""A fitted kernel machine as plain arrays, and its decision values."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin import _core, _pairs
from widemargin._cached import cached_property
from widemargin._config import Run
from widemargin._kernels import Kernel, row_batches, take_rows
from widemargin._sparse import UsedColumns, squares_beyond, with_width
from widemargin._types import Data, Floats, Ints, Matrix
from widemargin._validation import row_count


class Imported(NamedTuple):
    """What a model from LIBSVM or scikit-learn keeps, so as to predict as it did there."""

    label_order: Ints | None = None  # class indices; the earlier wins a tied vote
    any_width: bool = False  # a LIBSVM file does not say how many columns there were
    # LIBSVM's probability models for regression and for one class.
    noise_scale: float | None = None
    density_marks: Floats | None = None


@dataclass(frozen=True, eq=False)
class KernelModel:
    """The arrays have the layout and signs of scikit-learn's attributes of the same names."""

    kernel: Kernel
    support: Ints
    support_vectors: Data  # of shape (0, 0) under a precomputed kernel
    n_support: Ints  # by class, or one count
    dual_coef: Floats
    intercept: Floats
    # |w|^2 by problem, kept only under a given kernel: the core can recompute it for the others.
    given_squared_norms: Floats | None = None
    imported: Imported | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies hold the fields, and none of what is cached below."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @property
    def classes(self) -> int:
        return len(self.n_support) if len(self.n_support) > 1 else 0

    @property
    def any_width(self) -> bool:
        return self.imported is not None and self.imported.any_width

    @property
    def label_order(self) -> Ints:
        """The class indices as `_pairs.elect` takes them."""
        if self.imported is None or self.imported.label_order is None:
            return _pairs.usual_order(self.classes)
        return self.imported.label_order

    @cached_property
    def coefficients(self) -> Matrix:
        """CSR, problems by support vectors."""
        return _pairs.from_dual_coef(self.dual_coef, self.n_support)

    def decide(self, X: Data, run: Run) -> Floats:
        """Decision values, rows by problems."""
        if len(self.support) == 0:
            return np.tile(self.intercept, (row_count(X), 1))
        if self.kernel.is_given:
            batches = row_batches(row_count(X), len(self.support))
            scores = np.vstack([self._decide_given(take_rows(X, rows)) for rows in batches])
        else:
            scores = self._predictor(run).decide(self._compact(X), run)
            if self._has_further_distance(X):
                fading = np.exp(-self.kernel.gamma * squares_beyond(X, self._width))[:, None]
                faded = (scores - self.intercept) * fading + self.intercept
                scores = np.where(fading < 1, faded, scores)
        if not np.isfinite(scores).all():
            raise ValueError("The decision values overflow: X is far beyond the training scale.")
        return scores

    def screen(self, X: Data, run: Run) -> Ints:
        """Each row's class by vote, or -1 where that needs `decide`."""
        if len(self.support) == 0 or self.kernel.is_given:
            return np.full(row_count(X), -1)
        winners = self._predictor(run).screen(self._compact(X), run)
        if self._has_further_distance(X):
            winners[squares_beyond(X, self._width) > 0] = -1
        return winners

    def squared_norms(self, run: Run) -> Floats:
        """|w|^2 of each problem, in float64."""
        if self.given_squared_norms is not None:
            return self.given_squared_norms
        if "norms" not in self._cache:
            self._cache["norms"] = self._compute_squared_norms(run)
        norms: Floats = self._cache["norms"]
        return norms

    @cached_property
    def linear_weights(self) -> Matrix:
        """w of each problem under the linear kernel; sparse if the support vectors are."""
        weights = self._compact_weights
        return self._columns.expand(weights) if self._columns else weights

    def _compute_squared_norms(self, run: Run) -> Floats:
        if self.kernel.name == "linear":
            weights = self._compact_weights
            return np.asarray((weights * weights).sum(axis=1))
        norms = np.zeros(len(self.intercept))
        by_vector = self.coefficients.T.tocsr()
        for rows in row_batches(len(self.support), len(norms)) if len(self.support) else ():
            values = self.decide(self.support_vectors[rows], run) - self.intercept
            norms += by_vector[rows].multiply(values).sum(axis=0)
        return np.maximum(norms, 0) if self.kernel.is_semidefinite else norms

    @property
    def _width(self) -> int:
        return int(self.support_vectors.shape[1])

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
            values = self.kernel.call(X, self.support_vectors)
        scores: Floats = (self.coefficients @ values.T).T + self.intercept
        return scores

    @cached_property
    def _cache(self) -> dict[Any, Any]:
        return {}

    @cached_property
    def _columns(self) -> UsedColumns | None:
        return UsedColumns.if_needed(self.support_vectors)

    def _compact(self, X: Matrix) -> Matrix:
        if self.any_width:
            X = with_width(X, self._width)
        return self._columns.compact(X) if self._columns else X

    @cached_property
    def _compact_weights(self) -> Matrix:
        vectors = self._compact(self.support_vectors)
        sums = self.coefficients.sum(axis=1)
        balanced = (np.abs(sums) <= 1e-9 * abs(self.coefficients).sum(axis=1)).all()
        if balanced and len(self.support) > 0:
            vectors = _without_offset(vectors)
        weights = self.coefficients @ (sp.csr_array(vectors) if sp.issparse(vectors) else vectors)
        if sp.issparse(weights):
            return weights.sorted_indices()
        weights.flags.writeable = False
        return weights

    def _predictor(self, run: Run) -> _core.Predictor:
        """One for each instruction set, as it packs the support vectors for that set's tiles."""
        if run.isa not in self._cache:
            if self.kernel.name == "linear":
                vectors = self._compact_weights
                coefficients = sp.csr_array(sp.identity(len(self.intercept)))
            else:
                vectors, coefficients = self._compact(self.support_vectors), self.coefficients
            self._cache[run.isa] = _core.Predictor(
                self.kernel, vectors, coefficients, self.intercept, self.classes, run
            )
        predictor: _core.Predictor = self._cache[run.isa]
        return predictor


def _without_offset(vectors: Matrix) -> Matrix:
    """Subtracts the first row in the columns that have no zeros.

    Coefficients that sum to zero give the same w either way, but their sum is only zero up to
    rounding, which a large offset would magnify.
    """
    if not sp.issparse(vectors):
        return vectors - np.where(vectors.all(axis=0), vectors[0], 0)
    counts = np.bincount(vectors.indices[vectors.data != 0], minlength=vectors.shape[1])
    offset = np.where(counts == vectors.shape[0], vectors[:1].toarray()[0], 0)
    parts = vectors.data - offset[vectors.indices], vectors.indices, vectors.indptr
    return sp.csr_array(parts, vectors.shape)
