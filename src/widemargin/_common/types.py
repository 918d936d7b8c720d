"""Type aliases."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[Any]
Seed: TypeAlias = "int | np.random.RandomState | None"

# What users pass as X: an array-like, a DataFrame, a sparse matrix or, for a callable kernel, any
# sequence.
Data: TypeAlias = Any
# Checked data: a C-ordered float32 or float64 array, or canonical float64 CSR.
Matrix: TypeAlias = Any
