"""Shapley values as arrays of rows by features by functions. csrc/explain has the maths."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin import _core
from widemargin._common.context import Context
from widemargin._common.progress import counting_on, progress_bar
from widemargin._common.sparse import Csr, dense, is_sparse, with_width
from widemargin._common.types import Floats, Matrix
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.model import KernelModel

# The kernels that are products over the features, and the power p for which a feature's distance
# from zero is |x|^p.
PRODUCT_KERNELS = {"rbf": 2, "laplacian": 1, "chi2": 1}
# The core walks every column. Beyond this many, sparse rows go one at a time, in their own columns.
WIDEST_DIRECT = 1000
LAYOUT = "{desc}: {bar} {percentage:3.0f}% [{elapsed}<{remaining}]"


class Terms(NamedTuple):
    kernel: Kernel
    vectors: Matrix
    coefficients: Csr  # vectors by functions


def linear_values(weights: Matrix, X: Matrix, background: Matrix) -> Floats:
    """A feature's value is its weight times its distance from the background's mean."""
    X = dense(X)
    if not is_sparse(background):  # an offset such as a timestamp's would cost the mean its digits
        X, background = X - background[0], background - background[0]
    distances = X - np.asarray(background.mean(axis=0))
    values: Floats = distances[:, :, None] * dense(with_width(weights, X.shape[1])).T
    return values


def kernel_values(
    model: KernelModel, X: Matrix, background: Matrix, context: Context, verbose: bool
) -> Floats:
    (rows, features), vectors = X.shape, model.support_vectors
    width = max(features, vectors.shape[1])  # a LIBSVM model takes any, and the rest is zeros
    vectors, X, background = (with_width(each, width) for each in (vectors, X, background))
    by_function = model.coefficients
    entries = by_function.data, by_function.indices, by_function.rows
    terms = Terms(model.kernel, vectors, Csr.of_entries(*entries, by_function.shape[::-1]))
    total = rows * vectors.shape[0]
    with progress_bar(verbose, "explain", total=total, bar_format=LAYOUT) as bar:
        if bar is not None:
            context = context._replace(on_progress=lambda n, *_: bar.update(int(n) - bar.n))
        if is_sparse(X) and width > WIDEST_DIRECT:
            values = _row_by_row(terms, X, background, context)
        else:
            values = _core.shapley_values(*terms, X, background, context)
        if bar is not None:
            bar.update(total - bar.n)
    return values[:, :features]


def _row_by_row(terms: Terms, X: Matrix, background: Matrix, context: Context) -> Floats:
    """Where a row and the background are zero, so is every coalition: the factors are constant."""
    coefficients = terms.coefficients
    values = np.zeros((*X.shape, coefficients.shape[1]))
    vectors, background = sp.csr_array(terms.vectors), sp.csr_array(background)
    distances = abs(vectors).power(PRODUCT_KERNELS[terms.kernel.name])
    for row in range(X.shape[0]):
        used = np.union1d(X[[row]].indices, background.indices)
        is_unused = np.ones(X.shape[1])
        is_unused[used] = 0
        factors = np.exp(-terms.kernel.gamma * (distances @ is_unused))
        values[row, used] = _core.shapley_values(
            terms.kernel,
            vectors[:, used],
            coefficients._replace(data=coefficients.data * factors[coefficients.rows]),
            X[[row]][:, used],
            background[:, used],
            counting_on(context, row * vectors.shape[0]),
        )[0]
    return values
