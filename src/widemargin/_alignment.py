"""Makes a linear-kernel model's own outputs those that the solver verified.

The solver works on centred rows, and the model rounds its w in its own way. Far from zero, or
between rows far apart, the distance magnifies that rounding. The intercept takes up the part that
all the support vectors share; if the rest exceeds tol, the fit is imprecise.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from widemargin._kernels import row_batches
from widemargin._model import KernelModel
from widemargin._report import STATUSES, RawReports, with_status
from widemargin._types import Floats, Ints

EPSILON = np.finfo(np.float64).eps
NEGLIGIBLE = 1e-3  # of tol


def align(
    model: KernelModel,
    row_start: Ints,
    vectors: Ints,
    scores: Floats,
    reports: RawReports,
    tol: float,
) -> KernelModel:
    """`scores` holds f at `vectors`, in CSR by problem; NaN where unknown. Marks `reports`."""
    rows = model.support_vectors
    rows = sp.csr_array(rows) if sp.issparse(rows) else rows
    with np.errstate(over="ignore", invalid="ignore"):
        reach = (rows * rows).sum(axis=1).max()
        if EPSILON * np.abs(model.dual_coef).sum() * reach <= NEGLIGIBLE * tol:
            return model
        problems = np.repeat(np.arange(len(reports)), np.diff(row_start))
        wanted, slack = scores.copy(), np.empty(len(scores))  # the intercept, as each row has it
        for part in row_batches(len(scores), rows.size // rows.shape[0]):
            terms = model.linear_weights[problems[part]] * rows[vectors[part]]
            wanted[part] -= terms.sum(axis=1)
            slack[part] = 4 * EPSILON * abs(terms).sum(axis=1)
        least, most = np.full((2, len(reports)), np.nan)
        np.fmax.at(least, problems, wanted - slack)
        np.fmin.at(most, problems, wanted + slack)
        middle = least / 2 + most / 2
        apart = np.flatnonzero(least - most > tol)
    reports["status"][np.intersect1d(apart, with_status(reports, "optimal"))] = STATUSES.index(
        "imprecise"
    )
    return replace(model, intercept=np.where(np.isfinite(middle), middle, model.intercept))
