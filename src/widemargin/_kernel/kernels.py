"""The table of kernels, a kernel with its parameters, and the data that each one accepts."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from widemargin._common.rows import row_count
from widemargin._common.sparse import dense, stored_values
from widemargin._common.types import Data, Floats, Matrix
from widemargin._core import KernelKind

KernelFunction: TypeAlias = Callable[[Any, Any], Any]


class KernelSpec(NamedTuple):
    kind: KernelKind
    parameters: tuple[str, ...]  # those that the formula has, in the order of LIBSVM's files
    is_semidefinite: Callable[["Kernel"], bool]
    libsvm_name: str | None = None
    is_given: bool = False  # whether the caller supplies the values, not the core


KERNELS = {
    "linear": KernelSpec(KernelKind.linear, (), lambda _: True, "linear"),
    "poly": KernelSpec(
        KernelKind.poly, ("degree", "gamma", "coef0"), lambda k: k.coef0 >= 0, "polynomial"
    ),
    "rbf": KernelSpec(KernelKind.rbf, ("gamma",), lambda _: True, "rbf"),
    "sigmoid": KernelSpec(KernelKind.sigmoid, ("gamma", "coef0"), lambda _: False, "sigmoid"),
    "laplacian": KernelSpec(KernelKind.laplacian, ("gamma",), lambda _: True),
    "chi2": KernelSpec(KernelKind.chi2, ("gamma",), lambda _: True),
    "precomputed": KernelSpec(KernelKind.precomputed, (), lambda _: False, "precomputed", True),
    "callable": KernelSpec(KernelKind.callback, (), lambda _: False, is_given=True),
}


class Kernel(NamedTuple):
    name: str
    gamma: float = 0.0
    coef0: float = 0.0
    degree: int = 0
    function: KernelFunction | None = None

    @classmethod
    def of(cls, kernel: str | KernelFunction, gamma: float, coef0: float, degree: int) -> "Kernel":
        """From an estimator's parameters. A kernel without gamma keeps none of them."""
        if not isinstance(kernel, str):
            return cls("callable", function=kernel)
        if KERNELS[kernel].parameters:
            return cls(kernel, float(gamma), float(coef0), int(degree))
        return cls(kernel)

    @property
    def spec(self) -> KernelSpec:
        if self.name not in KERNELS:
            raise ValueError(f"The kernel {self.name!r} is unknown.")
        return KERNELS[self.name]

    def call(self, left: Data, right: Data) -> Floats:
        """The callable's block of values, checked."""
        assert self.function is not None
        block = np.asarray(dense(self.function(left, right)), dtype=np.float64)
        shape = row_count(left), row_count(right)
        if block.shape != shape:
            raise ValueError(
                f"kernel(A, B) returned shape {block.shape}, but A and B have {shape[0]} and "
                f"{shape[1]} rows, so the shape must be {shape}."
            )
        if not np.isfinite(block).all():
            raise ValueError("kernel(A, B) returned NaN or infinity.")
        return block


def check_domain(name: str, X: Matrix) -> None:
    """Refuse finite rows on which the kernel is not defined."""
    if name == "chi2" and stored_values(X).min(initial=0) < 0:
        raise ValueError("Negative values in data passed to the chi2 kernel, which needs X >= 0.")


def scale_gamma(features: int, variance: float | None) -> float:
    """``gamma="scale"``, from the variance of all the values of X; None if they are all equal."""
    if variance is None:
        return 1.0
    if not 1e-290 < features * variance < 1e290:
        raise ValueError(
            "The scale of X is too extreme for float64 to hold its variance. Scale the features, "
            "for example with MaxAbsScaler."
        )
    return 1 / (features * variance)
