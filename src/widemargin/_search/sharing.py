"""Which fits gain by a shared block of kernel values; see csrc/kernel/block.h."""

from collections.abc import Iterator
from typing import Any

from widemargin import _core
from widemargin._common.context import Context
from widemargin._common.types import Matrix
from widemargin._estimators.kernel_base import KernelMachine
from widemargin._kernel.kernels import KERNELS
from widemargin._search.candidates import Candidate, grouped, is_plain
from widemargin._search.folds import Fold, SearchInputs, nearly_whole
from widemargin._search.scales import as_matrix, class_indices, width_of, without_unused_columns
from widemargin._search.trial import Job, Resources

# The kernel whose block serves each kernel.
BLOCKS = {"linear": "rbf", "sigmoid": "poly"} | {k: k for k in ("rbf", "poly", "laplacian", "chi2")}

# Measured costs for each entry of the block, in units of one feature of one dot product.
LOOKUP_WIDTH = 100  # at this many features, computing a value costs what looking it up does
STORAGE_COST = 150  # of the memory, and of writing it
NO_DOT_PRODUCT = 3  # laplacian and chi2 against the others
FRACTION_PER_FIT = 0.15  # a two-class fit and its scoring compute this much of a symmetric block
MANY_CLASSES = 3  # pairs of classes each compute their own values
# From this many rows a column, the linear solvers do the linear kernel's work, without its values.
ROWS_A_COLUMN = 8
# A fit that starts near its optimum spends longer packing this many rows than on their values.
MOST_PACKING_BOUND_ROWS = 1000


def shared_jobs(
    inputs: SearchInputs, folds: list[Fold], candidates: list[Candidate], resources: Resources
) -> Iterator[list[Job]]:
    """The jobs of each block in turn. The folds see the same rows: one, behind transformers."""
    rows = folds[0].transformed or inputs
    eligible = [each for each in candidates if _can_share(each.step) and folds[0].error is None]
    budget = min((resources.cache_of(each.machine) or 0 for each in eligible), default=0)
    if 8 * len(folds[0].train) ** 2 >= budget:
        return
    try:
        X = as_matrix(rows.X)
        labels = class_indices(eligible[0].machine, rows.y)
        classes, warm = labels.max() + 1, nearly_whole(folds, X.shape[0])
        if X.shape[0] >= ROWS_A_COLUMN * X.shape[1] * max(classes / 2, 1):
            eligible = [each for each in eligible if each.machine.kernel != "linear"]
        for name, family in grouped(eligible, lambda each: BLOCKS[each.machine.kernel]).items():
            fits = len(family) * len(folds)
            if 8 * X.shape[0] ** 2 <= budget and pays(X, name, fits, classes, warm=warm):
                used, context = without_unused_columns(X), Context.start(resources.threads)
                block = _core.KernelBlock(KERNELS[name].kind, used, labels, context)
                yield (jobs := [Job(fold, [each], block) for each in family for fold in folds])
                del block, jobs[:]  # before the next is made, as the budget has room for one
    except (TypeError, ValueError):  # each fit will say what is wrong with the data
        return


def pays(X: Matrix, kernel: str, fits: int, classes: int, *, warm: bool = False) -> bool:
    if warm and X.shape[0] <= MOST_PACKING_BOUND_ROWS:
        return True
    cost = width_of(X) * (1 if kernel in ("rbf", "poly") else NO_DOT_PRODUCT)
    fraction = FRACTION_PER_FIT * (MANY_CLASSES if classes > 2 else 1)
    return fits * fraction * (cost - LOOKUP_WIDTH) > cost + STORAGE_COST


def _can_share(step: Any) -> bool:
    """A cap on the support vectors is there to avoid all pairs of rows."""
    named = is_plain(step) and isinstance(step, KernelMachine) and isinstance(step.kernel, str)
    return named and step.kernel in BLOCKS and getattr(step, "max_support", None) is None
