"""Kernel matrices that several fits share, where looking a value up beats computing it.

One matrix serves every C and every fold. One base, of dot products, serves every gamma, degree and
coef0. All values are float64.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.extmath import row_norms

from widemargin import _core
from widemargin._common.context import Context, cache_bytes
from widemargin._common.types import Floats, Matrix
from widemargin._estimators.base import settings_of
from widemargin._estimators.kernel_base import KernelMachine
from widemargin._estimators.sklearn_compat import check_parameters
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.local import LocalKernelTrainer
from widemargin._search.candidates import Candidate, grouped, is_plain
from widemargin._search.folds import Fold, SearchInputs
from widemargin._search.gram import Gram
from widemargin._search.scales import as_matrix, width_of, without_unused_columns
from widemargin._search.trial import Job

# The kernels that can be shared, and the dot products that each follows from, if any.
BASES = {"rbf": "centred", "linear": "plain", "poly": "plain", "sigmoid": "plain"}
SHAREABLE = (*BASES, "laplacian", "chi2")

# Measured costs for each entry of the matrix, in units of one feature of one dot product.
LOOKUP_WIDTH = 100  # at this many features, computing a value costs what looking it up does
SHARE_PER_FIT = 0.15  # a two-class fit and its scoring compute this share of a symmetric matrix
MANY_CLASSES = 3  # pairs of classes each compute their own values
NO_DOT_PRODUCT = 3  # laplacian and chi2 against the others
LINK_COST = 150  # exp or tanh, with the memory traffic
HANDOVER_COST = 1e8  # not per entry: starting and joining the threads for one more matrix

# From this many rows a column, the linear solvers do the linear kernel's work, without its values.
ROWS_A_COLUMN = 8
# The solver centres the rows under the linear kernel, and a shared matrix cannot. Up to this ratio
# of mean |x|^2 to variance, that costs no digits that matter.
LARGEST_OFFSET = 100


def shared_jobs(
    inputs: SearchInputs, folds: list[Fold], candidates: list[Candidate], threads: int
) -> Iterator[list[Job]]:
    """The jobs of each matrix in turn. The folds see the same rows: one, behind transformers."""
    eligible, fold = [each for each in candidates if _can_share(each.step)], folds[0]
    budget = min((cache_bytes(each.machine.cache_size, threads) for each in eligible), default=0)
    if fold.error is not None or 8 * (len(fold.train) + len(fold.test)) ** 2 > budget:
        return
    try:
        X = as_matrix(fold.transformed.X if fold.transformed else inputs.X)
        classes = len(np.unique(inputs.y)) if is_classifier(eligible[0].machine) else 0
    except (TypeError, ValueError):  # each fit will say what is wrong with the data
        return
    context = Context.start(threads)
    jobs = _by_kernel(inputs, folds, eligible, context)
    kernels = worth_sharing(X, {kernel: len(jobs[kernel]) for kernel in jobs}, classes, budget)
    for kernel, K in _matrices(X, kernels, budget, context):
        yield [
            job._replace(
                gram=Gram(kernel, K, np.arange(len(K)) if fold.transformed else job.fold.train)
            )
            for job in jobs[kernel]
        ]


def _can_share(step: Any) -> bool:
    if not (is_plain(step) and isinstance(step, KernelMachine)):
        return False
    try:
        check_parameters(step)
    except ValueError:
        return False
    return step.kernel in SHAREABLE and getattr(step, "max_support", None) is None


def _by_kernel(
    inputs: SearchInputs, folds: list[Fold], candidates: list[Candidate], context: Context
) -> dict[Kernel, list[Job]]:
    """A job for each fit, under its kernel. With gamma="scale", that differs from fold to fold."""

    def spelling(candidate: Candidate) -> tuple[Kernel, str | None]:
        settings = settings_of(candidate.machine, context)
        return settings.kernel, settings.gamma_rule

    jobs = defaultdict(list)
    for (kernel, gamma_rule), alike in grouped(candidates, spelling).items():
        machine = alike[0].machine
        for fold in folds:
            with suppress(TypeError, ValueError):  # the fit will report it
                if gamma_rule is not None:
                    examples = fold.training(inputs).checked_for(machine)
                    trainer = LocalKernelTrainer(settings_of(machine, context), examples)
                    kernel = trainer.resolve_kernel(context)
                jobs[kernel] += [Job(fold, [each]) for each in alike]
    return jobs


def worth_sharing(X: Matrix, fits: Mapping[Kernel, int], classes: int, budget: int) -> list[Kernel]:
    """Those kernels whose matrix fits in `budget` bytes, and saves more than it costs."""
    entries = X.shape[0] ** 2
    if 8 * entries > budget:
        return []
    share = SHARE_PER_FIT * (MANY_CLASSES if classes > 2 else 1)
    if Kernel("linear") in fits and not _suits_linear_kernel(X, classes):
        fits = {kernel: count for kernel, count in fits.items() if kernel.name != "linear"}
    chosen = []
    for base, kernels in grouped(fits, lambda kernel: BASES.get(kernel.name)).items():
        cost = width_of(X) * (1 if base else NO_DOT_PRODUCT)
        once = cost if base and 16 * entries <= budget else 0
        each = cost - once + LINK_COST + HANDOVER_COST / entries
        gains = {kernel: fits[kernel] * share * (cost - LOOKUP_WIDTH) - each for kernel in kernels}
        if sum(gain for gain in gains.values() if gain > 0) > once:
            chosen += [kernel for kernel in kernels if gains[kernel] > 0]
    return chosen


def _suits_linear_kernel(X: Matrix, classes: int) -> bool:
    if X.shape[0] / max(classes / 2, 1) >= ROWS_A_COLUMN * X.shape[1]:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        squares = float(row_norms(X, squared=True).mean())
        variance = squares - float(np.square(without_unused_columns(X).mean(axis=0)).sum())
    return squares < LARGEST_OFFSET * variance


def _matrices(
    X: Matrix, kernels: list[Kernel], budget: int, context: Context
) -> Iterator[tuple[Kernel, Floats]]:
    """Each kernel's matrix in turn, in the same memory; but none that is too large to solve."""
    if not kernels:
        return
    X, K = without_unused_columns(X), np.empty((X.shape[0], X.shape[0]))
    for kind, family in grouped(kernels, lambda kernel: BASES.get(kernel.name)).items():
        base = None  # before the next is made, as the budget has room for one
        if kind and len(family) > 1 and 2 * K.nbytes <= budget:
            with suppress(ValueError):
                base = _core.base_block(family[0], X, context)
        for kernel in family:
            with suppress(ValueError):
                _core.fill_kernel_block(kernel, X, base, K, context)
                yield kernel, K
