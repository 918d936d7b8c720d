"""A fitted kernel machine, as records of read-only arrays."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from widemargin._common import pairs
from widemargin._common.cached import cached_property
from widemargin._common.calibration import Calibration
from widemargin._common.context import Context
from widemargin._common.pairs import Problems
from widemargin._common.report import Reports
from widemargin._common.rows import row_batches, take_rows
from widemargin._common.sparse import Csr, is_sparse
from widemargin._common.task import Classes
from widemargin._common.types import Data, Floats, Ints, Matrix
from widemargin._kernel.imported import Imported
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.predictor import Predictor


@dataclass(frozen=True, eq=False)
class KernelModel:
    """Decision functions over shared support vectors, one for each problem:

    f(x) = coefficients @ K(support_vectors, x) + intercept
    """

    kernel: Kernel
    problems: Problems
    support: Ints  # the vectors' row numbers in the training data
    support_vectors: Data  # of shape (0, 0) under a precomputed kernel
    n_support: Ints  # by class, if one output's classes sort the vectors; or else one count
    coefficients: Csr  # problems by vectors
    intercept: Floats
    # |w|^2 by problem, kept only under a given kernel: the core can recompute it for the others.
    given_squared_norms: Floats | None = None
    imported: Imported | None = None
    # Under the linear kernel, w by problem, if rounding would spoil coefficients @ support_vectors.
    # It then stands in for that product. Sparse if the vectors are.
    weights: Matrix | None = None
    # If a callable kernel got them in one call: its values may then depend on all of them.
    training_rows: Data | None = None

    def __post_init__(self) -> None:
        """The predictor packs its own copy, which an edit would not reach."""
        vectors = self.support_vectors
        if self.kernel.function is not None:  # the caller's objects, which are read at each call
            vectors = ()
        else:
            vectors = Csr.of(vectors)[:3] if is_sparse(vectors) else (vectors,)
        for array in self.support, self.n_support, self.intercept, *self.coefficients[:3], *vectors:
            array.setflags(write=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies hold the fields, and none of what is cached below."""
        return KernelModel, tuple(getattr(self, field.name) for field in fields(KernelModel))

    @property
    def classes(self) -> int:
        """How many classes vote; 0 without classes, and with several outputs."""
        return len(self.n_support) if len(self.n_support) > 1 else 0

    @property
    def label_order(self) -> Ints:
        """The class indices, of which the earlier wins a tied vote."""
        if self.imported is None or self.imported.label_order is None:
            return pairs.usual_order(self.classes)
        return self.imported.label_order

    @cached_property
    def dual_coef(self) -> Floats:
        """The coefficients in scikit-learn's layout."""
        dual_coef = pairs.to_dual_coef(self.coefficients, self.n_support)
        dual_coef.setflags(write=False)
        return dual_coef

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(
            self.kernel,
            self.support,
            self.support_vectors,
            self.coefficients,
            self.intercept,
            self.label_order,
            training_rows=self.training_rows,
            any_width=self.imported is not None and self.imported.any_width,
            weights=self.weights,
        )

    def as_expansion(self) -> "KernelModel":
        """The same functions for a library that sums over support vectors, and knows no weights.

        Each w becomes one vector, of its problem's earlier class.
        """
        if self.weights is None:
            return self
        count = len(self.intercept)
        owners = np.minimum(self.problems.positive, self.problems.negative)
        n_support = np.bincount(owners, minlength=self.classes) if self.classes else [count]
        return replace(
            self,
            support=np.arange(count, dtype=np.int32),
            support_vectors=self.weights,
            n_support=np.asarray(n_support, np.int32),
            coefficients=Csr.identity(count),
            weights=None,
        )

    def squared_norms(self, context: Context) -> Floats:
        """|w|^2 of each problem, in float64."""
        if self.given_squared_norms is not None:
            return self.given_squared_norms
        return self.predictor.squared_norms(context)

    def own_scores(self, X: Data, problems: Ints, context: Context) -> Floats:
        """Each row's decision values in its own list of problems."""
        scores = np.empty(problems.shape)
        for rows in row_batches(len(problems), len(self.intercept)):
            every = self.predictor.decide(take_rows(X, rows), context)
            scores[rows] = np.take_along_axis(every, problems[rows], 1)
        return scores


class KernelFit(NamedTuple):
    """All that a fit leaves behind. An estimator's attributes derive from it."""

    model: KernelModel
    reports: Reports
    training_shape: tuple[int, ...]
    C: float  # which a warm start scales from
    classes: Classes | None = None
    calibration: Calibration | None = None
    checkpoint: Floats | None = None  # of a fit that max_time cut short; only the core reads it
