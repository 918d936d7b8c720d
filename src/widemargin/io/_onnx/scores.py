"""Decision values as ONNX graphs.

ONNX's own SVM operators keep their coefficients in float32 and lack two of our kernels.
"""

import numpy as np
import scipy.sparse as sp

from widemargin._common import pairs
from widemargin._common.types import Floats, Ints, Matrix
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.model import KernelModel
from widemargin.io._onnx.graph import Value

# As in the core: |x|^2 + |z|^2 - 2 x.z loses about gamma |z|^2 units of roundoff.
LARGEST_EXPANDED_EXPONENT = 1e5


def linear_scores(X: Value, weights: Matrix, intercept: Floats) -> Value:
    used, weights = _dense(X, weights)
    scores: Value = (X if used is None else X.columns(used)) @ weights.T + intercept
    return scores


def kernel_scores(X: Value, model: KernelModel) -> Value:
    """Rows by problems."""
    kernel = model.kernel
    if kernel.name == "callable":
        raise ValueError(
            "A model with a callable kernel cannot be exported: the kernel is Python code. Use "
            "kernel='precomputed'."
        )
    if len(model.support) == 0:
        return X.sum(1, keepdims=True) * 0.0 + model.intercept
    if kernel.name == "precomputed":
        return _combine(X.columns(model.support), model)
    if model.predictor.any_width:  # fill up with zeros
        width = X.apply("Shape", start=1)
        missing = (int(model.support_vectors.shape[1]) - width).apply("Max", 0)
        X = X.apply("Pad", missing * [0, 0, 0, 1])
    if kernel.name == "linear":
        return linear_scores(X, model.predictor.linear_weights, model.intercept)
    return _combine(_kernel_values(X, kernel, model.support_vectors), model)


def _dense(X: Value, matrix: Matrix) -> tuple[Ints | None, Floats]:
    """The columns that a sparse matrix uses, and the matrix in those."""
    if not sp.issparse(matrix):
        return None, np.asarray(matrix, np.float64)
    matrix = sp.csr_array(matrix, dtype=np.float64)
    used = np.union1d(matrix.indices, [0])  # never none
    shape = matrix.shape[0], len(used)
    X.graph.check_room(8 * shape[0] * shape[1])
    parts = matrix.data, np.searchsorted(used, matrix.indices), matrix.indptr
    return used, sp.csr_array(parts, shape).toarray()


def _kernel_values(X: Value, kernel: Kernel, support_vectors: Matrix) -> Value:
    used, vectors = _dense(X, support_vectors)
    rows = X if used is None else X.columns(used)
    if kernel.name in ("poly", "sigmoid"):
        # gamma goes into the vectors: ONNX Runtime rounds a factor beside a MatMul to float32.
        inner = rows @ (kernel.gamma * vectors.T) + float(kernel.coef0)
        if kernel.name == "sigmoid":
            return inner.apply("Tanh")
        return inner.apply("Pow", float(kernel.degree))
    if kernel.name not in ("rbf", "laplacian", "chi2"):
        raise ValueError(f"The kernel {kernel.name!r} has no ONNX graph.")
    distances = _distances(rows, kernel, vectors)
    if used is not None:  # in the other columns, every vector is zero
        ones = X.graph.constant(1.0).apply("Expand", X.apply("Shape", start=1))
        rest = X * ones.apply("ScatterElements", used, np.zeros(len(used)))
        lengths = rest * rest if kernel.name == "rbf" else rest.apply("Abs")
        distances += lengths.sum(1, keepdims=True)
    return (distances * -float(kernel.gamma)).apply("Exp")


def _distances(rows: Value, kernel: Kernel, vectors: Floats) -> Value:
    if kernel.name == "rbf":
        centre = np.median(vectors, axis=0)
        sizes = np.square(vectors - centre).sum(axis=1)
        if kernel.gamma * sizes.max() <= LARGEST_EXPANDED_EXPONENT:
            rows -= centre
            from_vectors: Value = rows @ (-2 * (vectors - centre).T) + sizes
            return from_vectors + (rows * rows).sum(1, keepdims=True)
    stored = rows.graph.constant(vectors)

    def from_row(row: Value) -> Value:
        difference = stored - row
        if kernel.name == "laplacian":
            return difference.apply("Abs").sum(1)
        if kernel.name == "rbf":
            return (difference * difference).sum(1)
        total = (stored + row).apply("Max", np.finfo(np.float64).tiny)  # so that 0 / 0 is 0
        return (difference * difference / total).sum(1)

    return rows.graph.map_rows(from_row, rows)


def _combine(values: Value, model: KernelModel) -> Value:
    """Each class's vectors give a sum against every other class, and a pair adds its two."""
    classes = model.classes
    if classes <= 2:  # a row of dual_coef is a problem
        return values @ model.dual_coef.T + model.intercept
    ends = np.cumsum(model.n_support).tolist()
    sums = []
    for start, end in zip([0, *ends], ends, strict=False):
        if start == end:  # a class without vectors
            sums.append(values.slice(0, 1, axis=1) @ np.zeros((1, classes - 1)))
        else:
            sums.append(values.slice(start, end, axis=1) @ model.dual_coef[:, start:end].T)
    by_slot = values.graph.apply("Concat", *sums, axis=1)
    first, second = pairs.sides(classes)
    of_first = by_slot.columns(first * (classes - 1) + second - 1)
    return of_first + by_slot.columns(second * (classes - 1) + first) + model.intercept
