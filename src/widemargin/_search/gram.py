"""The trainer that solves on a kernel matrix which several fits share."""

from typing import Any, NamedTuple

import numpy as np

from widemargin import _core
from widemargin._common.context import Context
from widemargin._common.sparse import Csr
from widemargin._common.task import Examples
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

    def solve_problems(self, kernel: Kernel, start: Csr | None, context: Context) -> dict[str, Any]:
        train, K = self.gram.train, self.gram.values
        place, tasks = np.zeros(len(K), np.intp), []
        place[train] = np.arange(len(train))
        for task in self.examples.tasks:
            weights = np.bincount(train, task.weights, len(K))  # a row may repeat
            tasks.append(task._replace(weights=weights, targets=np.asarray(task.targets)[place]))
        if start is not None:
            start = start._replace(indices=train[start.indices], shape=(start.shape[0], len(K)))
        session = _core.Session(Kernel("precomputed"), K, tasks, self.settings, context)
        raw = session.train(self.settings, self.problems, start, context)
        return raw | {"support": place[raw["support"]]}
