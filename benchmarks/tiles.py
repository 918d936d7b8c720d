"""The rate of the fused RBF tiles against NumPy's bare matrix product, on one thread.

The tiles' time includes packing the rows, the exponential and the weighted sum.
"""

import numpy as np
import scipy.sparse as sp
from measure import best_time
from threadpoolctl import threadpool_limits

from widemargin import _core
from widemargin._common.context import AVAILABLE_SETS, Context
from widemargin._kernel.kernels import Kernel

ROWS = VECTORS = 2048


def tile_seconds(A, B, isa):
    run = Context(1, _core.Isa[isa])
    weights = sp.csr_array(np.ones((1, len(B))))
    predictor = _core.Predictor(Kernel("rbf", 1 / A.shape[1]), B, weights, np.ones(1), run)
    # Every score is clearly positive, so a vote needs float32 alone.
    kind = _core.ReadoutKind.winner if A.dtype == np.float32 else _core.ReadoutKind.scores
    readout = _core.Readout(kind, 1, 2, [1, 0])
    return best_time(lambda: predictor.evaluate(A, readout, run))[0]


def product_seconds(A, B):
    out = np.empty((len(A), len(B)), A.dtype)
    with threadpool_limits(1):
        return best_time(lambda: np.matmul(A, B.T, out=out))[0]


def main():
    print(f"{'features':>8} {'type':8}{'set':9}{'ns/value':>9}{'GFLOP/s':>9}{'of GEMM':>9}")
    rng = np.random.default_rng(0)
    for features in (8, 22, 123, 784):
        for dtype in ("float32", "float64"):
            A, B = (rng.normal(size=(n, features)).astype(dtype) for n in (ROWS, VECTORS))
            product = product_seconds(A, B)
            for isa in reversed(AVAILABLE_SETS):
                each = tile_seconds(A, B, isa) / (ROWS * VECTORS)
                print(
                    f"{features:8} {dtype:8}{isa:9}{each * 1e9:9.2f}{2e-9 * features / each:9.1f}"
                    f"{product / (each * ROWS * VECTORS):9.0%}"
                )


if __name__ == "__main__":
    main()
