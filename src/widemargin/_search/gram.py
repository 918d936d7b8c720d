"""The trainer that solves on a kernel matrix which several fits share."""

from typing import Any, NamedTuple

import numpy as np

from widemargin import _core
from widemargin._common.context import Context
from widemargin._common.sparse import Csr
from widemargin._common.task import Examples, Task
from widemargin._common.types import Floats, Ints
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.local import LocalKernelTrainer
from widemargin._kernel.settings import KernelSettings


class Gram(NamedTuple):
    """A kernel's matrix, and where a fold's training rows lie in it."""

    kernel: Kernel
    values: Floats
    train: Ints


class GramTrainer(LocalKernelTrainer):
    """Solves on the shared matrix, where the rows of other folds have weight zero."""

    def __init__(self, settings: KernelSettings, examples: Examples, gram: Gram) -> None:
        super().__init__(settings, examples)
        self.gram = gram

    def resolve_kernel(self, context: Context) -> Kernel:
        return self.gram.kernel

    def solve_task(
        self, kernel: Kernel, task: Task, start: Csr | None, context: Context
    ) -> dict[str, Any]:
        assert task.targets is not None
        train, K = self.gram.train, self.gram.values
        targets: Any = np.zeros(len(K), task.targets.dtype)
        place = np.zeros(len(K), np.intp)
        targets[train], place[train] = task.targets, np.arange(len(train))
        weights = np.bincount(train, task.weights, len(K)).astype(np.float64)  # a row may repeat
        if start is not None:
            start = start._replace(indices=train[start.indices], shape=(start.shape[0], len(K)))
        machine, options = self.settings.machine, self.settings.options
        task = task._replace(weights=weights, targets=targets)
        raw = _core.train(machine, Kernel("precomputed"), K, task, start, options, context)
        return raw | {"samples": place[raw["samples"]]}
