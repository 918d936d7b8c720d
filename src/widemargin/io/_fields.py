"""Checked access to a saved state. The core trusts its indices, so nothing else may pass."""

import math
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from widemargin._report import STATUSES, Report
from widemargin._types import Floats, Ints, Labels, Matrix
from widemargin.io._faults import require

# Only built-in values and NumPy arrays, whose meaning no release of any library changes.
State: TypeAlias = dict[str, Any]
Shape: TypeAlias = tuple[int | None, ...]  # None is any length

LARGEST_INDEX = 2**63 - 1


def matrix_state(matrix: Matrix) -> Any:
    if not sp.issparse(matrix):
        return matrix
    parts = {name: getattr(matrix, name) for name in ("data", "indices", "indptr")}
    return {"shape": [int(length) for length in matrix.shape], **parts}


def report_state(report: Report) -> State:
    return {name: np.array(report[name]) for name in report.dtype.names or ()}


def imported_report(dtype: np.dtype[Any], problems: int, steps: Any = 0) -> State:
    """The report of a model that was solved elsewhere."""
    report: State = {name: np.full(problems, np.nan) for name in dtype.names or ()}
    steps = np.zeros(problems, np.int64) + steps
    return report | {"status": np.full(problems, "imported"), "steps": steps}


class Fields:
    """One dictionary of a state. Each method returns a field, or raises if it is not as asked."""

    def __init__(self, state: Any, name: str = "the state") -> None:
        require(isinstance(state, dict), f"{name} is not a dictionary")
        self._state: State = state

    def raw(self, name: str) -> Any:
        require(name in self._state, f"{name} is missing")
        return self._state[name]

    def has(self, name: str) -> bool:
        """Whether a field that may be null is not."""
        return self.raw(name) is not None

    def group(self, name: str) -> "Fields":
        return Fields(self.raw(name), name)

    def flag(self, name: str) -> bool:
        require(isinstance(self.raw(name), bool), f"{name} is neither true nor false")
        return bool(self.raw(name))

    def choice(self, name: str, options: Collection[str]) -> str:
        value = self.raw(name)
        require(isinstance(value, str) and value in options, f"{name} is unknown: {value!r:.40}")
        return str(value)

    def integer(self, name: str, low: int = 0, high: int = LARGEST_INDEX) -> int:
        value = self.raw(name)
        require(type(value) is int and low <= value <= high, f"{name} is not in {low} to {high}")
        return int(value)

    def real(self, name: str, low: float = -math.inf, *, finite: bool = True) -> float:
        value = self.raw(name)
        valid = isinstance(value, float) and value >= low and not (finite and math.isinf(value))
        require(valid, f"{name} cannot be {value!r:.40}")
        return float(value)

    def positive(self, name: str) -> float:
        return self.real(name, math.ulp(0), finite=False)

    def lengths(self, name: str) -> tuple[int, ...]:
        value = self.raw(name)
        valid = isinstance(value, list) and len(value) > 0
        valid = valid and all(type(n) is int and 0 <= n <= LARGEST_INDEX for n in value)
        require(valid, f"{name} is not a list of lengths")
        return tuple(value)

    def array(self, name: str, kinds: str, shape: Shape) -> NDArray[Any]:
        value: NDArray[Any] = self.raw(name)
        valid = isinstance(value, np.ndarray) and value.dtype.kind in kinds
        require(valid, f"{name} is not an array of the right type")
        _check_shape(name, value.shape, shape)
        return value

    def floats(self, name: str, shape: Shape, *, finite: bool = True) -> Floats:
        values = self.array(name, "f", shape)
        if finite and values.size > 0:  # by the extremes, which need no temporary array
            extremes = values.min(), values.max()
            require(np.isfinite(extremes).all(), f"{name} holds NaN or infinity")
        return values.astype(np.float64, copy=False)

    def indices(self, name: str, length: int | None, end: int) -> Ints:
        values = self.array(name, "i", (length,))
        valid = len(values) == 0 or (values.min() >= 0 and int(values.max()) < end)
        require(valid, f"{name} holds a value outside 0 to {end - 1}")
        return values if values.itemsize >= 4 else values.astype(np.int32)

    def labels(self, name: str) -> Labels:
        values = self.array(name, "biufSUTOMm", (None,))
        nested = values.dtype.kind == "O" and any(isinstance(x, list | dict) for x in values)
        require(not nested, f"{name} holds something other than labels")
        return values

    def matrix(self, name: str, shape: Shape) -> Matrix:
        """Dense, or canonical CSR."""
        if not isinstance(self.raw(name), dict):
            return self.floats(name, shape)
        parts = self.group(name)
        _check_shape(name, parts.lengths("shape"), shape)
        require(len(shape) == 2, f"{name} is sparse, but no matrix")
        rows, columns = parts.lengths("shape")
        data = parts.floats("data", (None,))
        indices = parts.indices("indices", len(data), columns)
        indptr = parts.indices("indptr", rows + 1, len(data) + 1)
        tiled = indptr[0] == 0 and indptr[-1] == len(data) and (np.diff(indptr) >= 0).all()
        require(tiled, f"the rows of {name} do not add up to its entries")
        matrix = sp.csr_array((data, indices, indptr), (rows, columns))
        require(matrix.has_canonical_format, f"a row of {name} has indices that do not ascend")
        return matrix

    def report(self, dtype: np.dtype[Any], problems: int | None) -> Report:
        columns = self.group("report")
        statuses = columns.array("status", "U", (problems,))
        known = len(statuses) > 0 and set(statuses.tolist()) <= {*STATUSES, "imported"}
        require(known, "the report holds an unknown status")
        report = np.empty(len(statuses), dtype)
        for name in dtype.names or ():
            report[name] = columns.array(name, dtype[name].kind, statuses.shape)
        return report.view(np.recarray)

    def calibration(self, problems: int, classes: int) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        parts = self.group("calibration")
        present = parts.array("present", "b", (classes,)) != 0
        require(present.sum() >= 2, "the calibration has fewer than two classes")
        return parts.floats("slopes", (problems,)), parts.floats("offsets", (problems,)), present


def _check_shape(name: str, found: tuple[int, ...], wanted: Shape) -> None:
    fits = len(found) == len(wanted) and all(map(lambda n, m: m in (None, n), found, wanted))
    require(fits, f"{name} has shape {found}, not {str(wanted).replace('None', 'any')}")
