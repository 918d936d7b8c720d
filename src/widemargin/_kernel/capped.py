"""What ``max_support`` asks of a fit, beside the core's csrc/train/capped.h."""

from dataclasses import replace

import numpy as np
import scipy

from widemargin._common.rows import row_batches
from widemargin._common.sparse import Csr, dense
from widemargin._common.types import Floats, Ints
from widemargin._kernel.model import KernelModel
from widemargin._kernel.settings import KernelSettings

# A row this near the span of others, with every column scaled to 1, adds only rounding.
LEAST_DISTANCE = 1e-12


def obstacle(settings: KernelSettings) -> str | None:
    """Why no cap can work with these settings, if none can."""
    kernel = settings.kernel
    if np.isinf(settings.machine.C):
        return (
            "max_support cannot be used with a hard margin, C=inf: so few support vectors may "
            "not fit every row. Use a finite C."
        )
    if kernel.spec.is_given or kernel.spec.is_semidefinite(kernel):
        return None
    which = "poly kernel with a negative coef0" if kernel.name == "poly" else "sigmoid kernel"
    return f"max_support needs a positive semidefinite kernel, unlike the {which}."


def checked_settings(
    settings: KernelSettings, shape: tuple[int, ...], classes: int
) -> KernelSettings:
    """A cap that leaves each class room for any w is dropped: the exact optimum lies within it."""
    machine, kernel = settings.machine, settings.kernel
    if reason := obstacle(settings):
        raise ValueError(reason)
    if machine.max_support < classes:
        raise ValueError(
            f"max_support={machine.max_support} is too small for {classes} classes: each "
            "class needs support vectors of its own."
        )
    if kernel.name == "linear" and max(classes, 1) * shape[1] <= machine.max_support:
        return settings._replace(machine=machine._replace(max_support=0))
    return settings


def refuse_boundless(model: KernelModel, cap: int) -> None:
    """Of one class. These kernels fade to zero, so every far row would be an inlier."""
    if model.kernel.name in ("rbf", "laplacian", "chi2") and model.intercept[0] >= 0:
        raise ValueError(
            f"With this kernel, max_support={cap} rows are too few to enclose the others. Raise "
            "max_support or nu, or lower gamma."
        )


def on_spanning_rows(model: KernelModel) -> KernelModel:
    """The same linear-kernel model, on no more vectors of each class than there are columns."""
    coefficients, vectors = model.coefficients.to_scipy().tocsc(), model.support_vectors
    scales = np.ravel(dense(abs(vectors).max(axis=0)))
    scales[scales == 0] = 1
    kept: list[Ints] = []
    blocks = []
    for end, count in zip(model.n_support.cumsum(), model.n_support, strict=True):
        own = slice(end - count, end)
        rows = end - count + _spanning_rows(vectors[own], scales)
        (problems,) = np.nonzero(np.bincount(coefficients[:, own].indices))
        sums = dense(coefficients[:, own][problems] @ vectors[own]) / scales
        values = np.linalg.lstsq((dense(vectors[rows]) / scales).T, sums.T, rcond=None)[0].T
        places = sum(len(each) for each in kept) + np.arange(len(rows))
        blocks.append((values.ravel(), problems.repeat(len(rows)), np.tile(places, len(problems))))
        kept.append(rows)
    rows = np.concatenate(kept)
    values, problems, places = map(np.concatenate, zip(*blocks, strict=True))
    return replace(
        model,
        support=model.support[rows],
        support_vectors=vectors[rows],
        n_support=np.array(list(map(len, kept)), np.int32),
        coefficients=Csr.of_entries(values, problems, places, (len(model.intercept), len(rows))),
        weights=model.predictor.linear_weights,
    )


def _spanning_rows(X: Floats, scales: Floats) -> Ints:
    """Independent rows that span them all, in order; at least one, if there are any."""
    rows = np.empty(0, np.intp)
    for batch in row_batches(X.shape[0], X.shape[1]) if X.shape[0] else ():
        rows = np.concatenate([rows, np.arange(X.shape[0])[batch]])
        R, order = scipy.linalg.qr((dense(X[rows]) / scales).T, mode="r", pivoting=True)
        rank = np.count_nonzero(np.abs(R.diagonal()) > LEAST_DISTANCE)
        rows = np.sort(rows[order[: max(rank, 1)]])
        if rank == X.shape[1]:
            break
    return rows
