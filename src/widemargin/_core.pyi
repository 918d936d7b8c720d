from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin._config import Run
from widemargin._kernels import Kernel
from widemargin._linear_training import Contrast, LinearModel, LinearOptions, Objective
from widemargin._report import RawReports
from widemargin._task import Task
from widemargin._training import Machine, Options
from widemargin._types import Floats, Ints, Matrix

REPORT: np.dtype[np.void]

def isa_is_available(isa: int) -> bool: ...
def weighted_variance(data: Matrix, weights: Floats, run: Run) -> float: ...
def train(
    machine: Machine,
    kernel: Kernel,
    data: Matrix | Callable[[Ints, Ints], Floats],
    task: Task,
    start: Matrix | None,
    options: Options,
    run: Run,
) -> dict[str, Any]: ...
def train_linear(
    objective: Objective,
    data: Matrix,
    task: Task,
    contrasts: Sequence[Contrast],
    start: LinearModel | None,
    options: LinearOptions,
    run: Run,
) -> tuple[Floats, Floats, tuple[Floats, Ints, Ints], RawReports]: ...
def linear_scores(queries: Matrix, coef: Floats, run: Run) -> Floats: ...

class Predictor:
    def __init__(
        self,
        kernel: Kernel,
        vectors: Matrix,
        coefficients: Matrix,
        intercepts: Floats,
        classes: int,
        run: Run,
    ) -> None: ...
    def decide(self, queries: Matrix, run: Run) -> Floats: ...
    def screen(self, queries: Matrix, run: Run) -> NDArray[np.int32]: ...
