"""Checked access to a saved state, and its errors. The core trusts the indices that pass."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from widemargin._common.calibration import Calibration
from widemargin._common.report import STATUSES, Reports, blank_reports, status_names
from widemargin._common.sparse import Csr, is_sparse
from widemargin._common.task import Classes
from widemargin._common.types import Floats, Ints, Matrix
from widemargin._core import largest_size

# Only built-in values and NumPy arrays, whose meaning no release of any library changes.
State: TypeAlias = dict[str, Any]
Shape: TypeAlias = tuple[int | None, ...]  # None is any length

LARGEST_INDEX = 2**63 - 1


class BadModelError(ValueError):
    """Its message completes a sentence about the model's source; see `naming_source`."""


def require(condition: object, detail: str, fault: str = "inconsistent") -> None:
    if not condition:
        raise BadModelError(f"is {fault}: {detail}")


@contextmanager
def naming_source(source: object) -> Iterator[None]:
    try:
        yield
    except BadModelError as fault:
        raise ValueError(f"{source} {fault}.") from None


def plain(value: Any) -> Any:
    """Canonical CSR or a named tuple as a dictionary; anything else as it is."""
    if isinstance(value, Csr) or (hasattr(value, "indptr") and is_sparse(value)):
        parts = {name: getattr(value, name) for name in ("data", "indices", "indptr")}
        return {"shape": [int(length) for length in value.shape], **parts}
    return value._asdict() if hasattr(value, "_asdict") else value


def report_state(reports: Reports, columns: Collection[str]) -> State:
    return {"status": status_names(reports)} | {name: np.array(reports[name]) for name in columns}


class Fields:
    """One dictionary of a state. Each method returns a field, or raises if it is not as asked."""

    def __init__(self, state: Any, name: str = "the state") -> None:
        require(isinstance(state, dict), f"{name} is not a dictionary")
        self._state: State = state

    def raw(self, name: str) -> Any:
        if name not in self._state:
            raise BadModelError(f"is inconsistent: {name} is missing")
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
        values = self.array(name, "f", shape).astype(np.float64, copy=False)
        valid = not finite or largest_size(values.ravel("K")) < math.inf
        require(valid, f"{name} holds NaN or infinity")
        return values

    def indices(self, name: str, length: int | None, end: int) -> Ints:
        values = self.array(name, "i", (length,))
        valid = len(values) == 0 or (values.min() >= 0 and int(values.max()) < end)
        require(valid, f"{name} holds a value outside 0 to {end - 1}")
        return values if values.itemsize >= 4 else values.astype(np.int32)

    def counts(self, name: str, length: int, vectors: int) -> Ints:
        counts = self.indices(name, length, vectors + 1)
        require(counts.sum() == vectors, f"{name} does not add up to {vectors} support vectors")
        return counts

    def matrix(self, name: str, shape: Shape) -> Matrix:
        """Dense, or canonical CSR."""
        if isinstance(self.raw(name), dict):
            return self.csr(name, shape).to_scipy()
        return self.floats(name, shape)

    def csr(self, name: str, shape: Shape) -> Csr:
        parts = self.group(name)
        _check_shape(name, lengths := parts.lengths("shape"), shape)
        require(len(shape) == 2, f"{name} is sparse, but no matrix")
        rows, columns = lengths
        data = parts.floats("data", (None,))
        indices = parts.indices("indices", len(data), columns)
        indptr = parts.indices("indptr", rows + 1, len(data) + 1)
        tiled = indptr[0] == 0 and indptr[-1] == len(data) and (indptr[1:] >= indptr[:-1]).all()
        require(tiled, f"the rows of {name} do not add up to its entries")
        ascends = np.ones(len(data) + 1, bool)
        np.greater(indices[1:], indices[:-1], out=ascends[1:-1])
        ascends[indptr] = True  # at the start of a row
        require(ascends.all(), f"a row of {name} has indices that do not ascend")
        return Csr(data, indices, indptr, (rows, columns))

    def reports(self, columns: Collection[str], problems: int | None) -> Reports:
        parts = self.group("report")
        statuses = parts.array("status", "U", (problems,)).tolist()
        require(statuses and set(statuses) <= set(STATUSES), "the report holds an unknown status")
        reports = blank_reports(len(statuses))
        reports["status"] = [STATUSES[status] for status in statuses]
        for name in columns:
            reports[name] = parts.array(name, reports.dtype[name].kind, reports.shape)
        return reports

    def classes(self) -> Classes:
        parts = self.group("classes")
        labels = parts.array("labels", "biufSUTOMm", (None,))
        nested = labels.dtype.kind == "O" and any(isinstance(x, list | dict) for x in labels)
        require(not nested, "labels holds something other than labels")
        indicators = parts.integer("indicators")
        require(len(labels) >= 2, "a classifier needs at least two classes")
        require(indicators != 1, "an indicator matrix has at least two columns")
        require(len(labels) == 2 or not indicators, "an indicator has two values")
        shape = (indicators, 2) if indicators else (len(labels),)
        weights = parts.floats("weights", shape) if parts.has("weights") else None
        return Classes(labels, weights, indicators)

    def calibration(self, sigmoids: int, classes: int) -> Calibration | None:
        if not self.has("calibration"):
            return None
        parts = self.group("calibration")
        present = parts.array("present", "b", (classes,)) != 0
        require(present.sum() >= 2, "the calibration has fewer than two classes")
        slopes, offsets = (parts.floats(name, (sigmoids,)) for name in ("slopes", "offsets"))
        return Calibration(slopes, offsets, present, parts.flag("converged"), parts.flag("decides"))


def _check_shape(name: str, found: tuple[int, ...], wanted: Shape) -> None:
    if found != wanted:
        fits = len(found) == len(wanted) and all(map(lambda n, m: m in (None, n), found, wanted))
        require(fits, f"{name} has shape {found}, not {str(wanted).replace('None', 'any')}")
