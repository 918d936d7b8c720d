"""What a kernel fit is told, in plain values."""

from typing import NamedTuple

from widemargin._core import Checkpoints, MachineKind
from widemargin._kernel.kernels import Kernel


class Machine(NamedTuple):
    """See csrc/train/machine.h."""

    kind: MachineKind
    tol: float
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.0
    max_support: int = 0  # 0 for no cap


class Overrides(NamedTuple):
    """Lets small test problems reach the paths of large ones; see csrc/qp/problem.h."""

    working_set: int = 0
    cache: bool = False
    float32: bool = False
    pilot: bool = False
    skipping: bool = False  # see make_skipping_source in csrc/kernel/source.h


class Options(NamedTuple):
    max_steps: int  # for each problem; -1 leaves it to the solver
    shrinking: bool
    cache_bytes: int
    overrides: Overrides = Overrides()
    resumable: bool = False  # whether a fit that max_time cuts short leaves a checkpoint
    checkpoints: Checkpoints | None = None
    has_folds: bool = False  # whether folds will want the kernel values again


class KernelSettings(NamedTuple):
    machine: Machine
    kernel: Kernel
    options: Options
    gamma_rule: str | None = None  # "scale" or "auto", if the data is to set the kernel's gamma
