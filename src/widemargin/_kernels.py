"""Kernels with their parameters resolved, and the data that each one accepts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn.utils import _safe_indexing, gen_batches

from widemargin import _core
from widemargin._config import Run
from widemargin._types import Data, Floats, Ints, Matrix
from widemargin._validation import check_matrix, check_objects, row_count

KernelFunction: TypeAlias = Callable[[Any, Any], Any]

# As csrc/kernel/kernel.h orders them.
KERNELS = ("linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "precomputed", "callable")
WITHOUT_GAMMA = ("linear", "precomputed", "callable")
# Relative to the largest entry: more than rounding to float32 can explain.
ASYMMETRY = 1e-4


@dataclass(frozen=True)
class Kernel:
    name: str
    gamma: float = 0.0
    coef0: float = 0.0
    degree: int = 0
    function: KernelFunction | None = None

    @property
    def code(self) -> int:
        return KERNELS.index(self.name)

    @property
    def is_given(self) -> bool:
        """Whether the caller supplies the values, not the core."""
        return self.name in ("precomputed", "callable")

    @property
    def is_semidefinite(self) -> bool:
        if self.name == "poly":
            return self.coef0 >= 0
        return self.name != "sigmoid" and not self.is_given

    def call(self, left: Data, right: Data) -> Floats:
        """The callable's block of values, checked."""
        assert self.function is not None
        result = self.function(left, right)
        block = np.asarray(result.toarray() if sp.issparse(result) else result, dtype=np.float64)
        shape = row_count(left), row_count(right)
        if block.shape != shape:
            raise ValueError(
                f"kernel(A, B) returned shape {block.shape}, but A and B have {shape[0]} and "
                f"{shape[1]} rows, so the shape must be {shape}."
            )
        if not np.isfinite(block).all():
            raise ValueError("kernel(A, B) returned NaN or infinity.")
        return block


def kernel_name(kernel: str | KernelFunction) -> str:
    return kernel if isinstance(kernel, str) else "callable"


def take_rows(X: Data, rows: Ints | slice) -> Data:
    return X[rows] if isinstance(X, np.ndarray) else _safe_indexing(X, rows)


def check_kernel_input(estimator: Any, name: str, X: Data, *, reset: bool) -> Data:
    if name == "callable":
        return check_objects(estimator, X, reset=reset)
    if name == "precomputed" and sp.issparse(X):
        raise ValueError("Sparse precomputed kernels are not supported: pass X.toarray().")
    X = check_matrix(estimator, X, reset=reset)
    if name == "chi2" and (X.data if sp.issparse(X) else X).min(initial=0) < 0:
        raise ValueError("Negative values in data passed to the chi2 kernel, which needs X >= 0.")
    if name == "precomputed" and reset:
        _check_gram(X)
    return X


def _check_gram(K: Matrix) -> None:
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"A precomputed kernel must be a square matrix, but X is {K.shape}.")
    # A fixed spread of rows, as a full transposed pass would cost more than many a fit.
    rows = np.arange(0, len(K), -(-len(K) // 256))
    across, down = K[rows], K[:, rows].T
    if np.abs(across - down).max() > ASYMMETRY * np.abs(across).max():
        raise ValueError("A precomputed kernel must be symmetric; try (X + X.T) / 2.")


def resolve_gamma(gamma: float | str, X: Matrix, weights: Floats, run: Run) -> float:
    if not isinstance(gamma, str):
        return float(gamma)
    if gamma == "auto":
        return 1 / int(X.shape[1])
    spread = int(X.shape[1]) * _core.weighted_variance(X, weights, run)
    if spread == 0 and _is_constant(X, weights):
        return 1.0
    if not 1e-290 < spread < 1e290:
        raise ValueError(
            "The scale of X is too extreme for float64 to hold its variance. Scale the features, "
            "for example with MaxAbsScaler."
        )
    return 1 / spread


def _is_constant(X: Matrix, weights: Floats) -> bool:
    rows = X[weights > 0]
    return bool(rows.min() == rows.max())


def row_batches(rows: int, values_a_row: int) -> list[slice]:
    """Slices of the rows, few enough in each to keep temporaries near 16 MB."""
    step = max((1 << 21) // max(values_a_row, 1), 1)
    return [slice(0, rows)] if rows <= step else list(gen_batches(rows, step))
