"""Which fits gain by a shared block of kernel values; see csrc/kernel/block.h."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from widemargin import _core
from widemargin._common.context import Context
from widemargin._common.types import Matrix
from widemargin._estimators.kernel_base import KernelMachine
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.local import core_data
from widemargin._search.candidates import Candidate, grouped, is_plain
from widemargin._search.folds import Fold, SearchInputs, nearly_whole
from widemargin._search.scales import as_matrix, class_indices
from widemargin._search.trial import Block, Resources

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


def share_blocks(
    inputs: SearchInputs,
    folds: list[Fold],
    candidates: list[Candidate],
    resources: Resources,
    run: Callable[[list[Fold], list[Candidate], Block], None],
) -> None:
    """Run the candidates of each block in turn. The folds see the same rows."""
    eligible = [each for each in candidates if _can_share(each.step) and folds[0].error is None]
    budget = min((resources.cache_of(each.machine) for each in eligible), default=0)
    rows, X = folds[0].transformed or inputs.rows, None
    with suppress(TypeError, ValueError):  # each fit will say what is wrong with the data
        X = as_matrix(rows.X) if 8 * len(folds[0].train) ** 2 < budget else None
    if X is None or 8 * X.shape[0] ** 2 > budget:
        return
    classes, warm = inputs.labels.max() + 1, nearly_whole(folds, X.shape[0])
    if X.shape[0] >= ROWS_A_COLUMN * X.shape[1] * max(classes / 2, 1):
        eligible = [each for each in eligible if each.machine.kernel != "linear"]
    for name, family in grouped(eligible, lambda each: BLOCKS[each.machine.kernel]).items():
        if pays(X, name, len(family) * len(folds), classes, warm=warm):
            labels = class_indices(family[0].machine, rows.y) * (classes > 2)  # a pair reads two
            run(folds, family, _block(Kernel(name), X, labels, resources.threads))


def _block(kernel: Kernel, X: Matrix, labels: Any, threads: int) -> Block:
    with suppress(ValueError):  # the kernel refuses these rows, as it will in each fit
        context = Context.start(threads)
        return _core.KernelBlock(kernel.spec.kind, core_data(X, kernel), labels, context)
    return None


def pays(X: Matrix, kernel: str, fits: int, classes: int, *, warm: bool = False) -> bool:
    if warm and X.shape[0] <= MOST_PACKING_BOUND_ROWS:
        return True
    cost = X.size / X.shape[0] * (1 if kernel in ("rbf", "poly") else NO_DOT_PRODUCT)
    fraction = FRACTION_PER_FIT * (MANY_CLASSES if classes > 2 else 1)
    return bool(fits * fraction * (cost - LOOKUP_WIDTH) > cost + STORAGE_COST)


def _can_share(step: Any) -> bool:
    """A cap on the support vectors is there to avoid all pairs of rows, and a GPU computes them."""
    named = is_plain(step) and isinstance(step, KernelMachine) and isinstance(step.kernel, str)
    uncapped = getattr(step, "max_support", None) is None
    return named and step.kernel in BLOCKS and uncapped and step.device == "cpu"
