"""Runs the core's kernel solver, and gathers its answer into a model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin import _core, _pairs
from widemargin._alignment import align
from widemargin._cached import cached_property
from widemargin._config import Run
from widemargin._kernels import Kernel, take_rows
from widemargin._linear_start import MOST_START_STEPS, linear_start, linear_start_pays
from widemargin._model import KernelModel
from widemargin._report import RawReports, with_status
from widemargin._sparse import UsedColumns
from widemargin._task import Task as Task
from widemargin._types import Data, Ints, Matrix

# As csrc/train/machine.h orders them.
MACHINES = ("c_svc", "nu_svc", "epsilon_svr", "nu_svr", "one_class")
# A problem's report, intercept and least two coefficients, in the core and again in Python.
BYTES_PER_PROBLEM = 400


class Machine(NamedTuple):
    name: str
    tol: float
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.0

    @property
    def code(self) -> int:
        return MACHINES.index(self.name)


class Overrides(NamedTuple):
    """Lets small test problems reach the paths of large ones; see csrc/qp/problem.h."""

    working_set: int = 0
    cache: bool = False
    float32: bool = False
    pilot: bool = False


class Options(NamedTuple):
    max_steps: int
    shrinking: bool
    cache_bytes: int
    overrides: Overrides = Overrides()


class Solution(NamedTuple):
    model: KernelModel
    reports: RawReports
    counters: dict[str, int]


@dataclass(frozen=True, eq=False)
class Trainer:
    """One machine on one checked X, for any number of tasks."""

    machine: Machine
    kernel: Kernel
    X: Data
    options: Options

    def train(self, task: Task, run: Run, start: Matrix | None = None) -> Solution:
        """`start` holds earlier coefficients, problems by rows; it need not be feasible."""
        _check_room_for_pairs(task.classes)
        raw = self._solve(task, run, start)
        reports = raw["reports"]
        if run.on_progress is not None:
            run.on_progress(len(reports), reports["kkt_violation"].max())

        rows = len(task.weights)
        support = np.flatnonzero(np.bincount(raw["samples"], minlength=rows))
        labels = np.zeros(len(support), np.intp)
        if task.classes > 0:
            assert task.targets is not None
            support = support[np.argsort(task.targets[support], kind="stable")]
            labels = task.targets[support].astype(np.intp)
        place = np.empty(rows, np.intp)
        place[support] = np.arange(len(support))
        model = KernelModel(
            self.kernel,
            support.astype(np.int32 if rows < 2**31 else np.int64),
            self._support_vectors(support),
            np.bincount(labels, minlength=max(task.classes, 1)).astype(np.int32),
            _pairs.to_dual_coef(
                raw["row_start"], place[raw["samples"]], raw["coefficients"], labels, task.classes
            ),
            raw["intercepts"],
            reports["squared_norm"].copy() if self.kernel.is_given else None,
        )
        if len(raw["scores"]) > 0:
            vectors = place[raw["samples"]]
            model = align(
                model, raw["row_start"], vectors, raw["scores"], reports, self.machine.tol
            )
        return Solution(model, reports, raw["counters"])

    def _solve(self, task: Task, run: Run, start: Matrix | None) -> dict[str, Any]:
        """Under the linear kernel, the linear solvers may find a start for this one to verify."""

        def descend(start: Matrix | None, max_steps: int) -> dict[str, Any]:
            options = self.options._replace(max_steps=max_steps)
            return _core.train(self.machine, self.kernel, self._source, task, start, options, run)

        def is_optimal(raw: dict[str, Any]) -> bool:
            return len(with_status(raw["reports"], "optimal")) == len(raw["reports"])

        limit = self.options.max_steps
        if not self._suits_linear_solvers(task):
            return descend(start, limit)
        if start is not None and is_optimal(raw := descend(start, 0)):
            return raw
        start, steps = linear_start(self.machine.C, self.machine.epsilon, self._source, task, run)
        raw = descend(start, limit - int(steps.max()) if limit >= 0 else limit)
        raw["reports"]["steps"] += steps
        return raw

    def _suits_linear_solvers(self, task: Task) -> bool:
        machine, options = self.machine, self.options
        return (
            self.kernel.name == "linear"
            and machine.name in ("c_svc", "epsilon_svr")
            and not 0 <= options.max_steps < 2 * MOST_START_STEPS
            and options.overrides == Overrides()
            and linear_start_pays(machine.C, self._source, task)
        )

    @cached_property
    def _source(self) -> Data:
        X, kernel = self.X, self.kernel
        if kernel.function is not None:
            return lambda left, right: kernel.call(take_rows(X, left), take_rows(X, right))
        columns = UsedColumns.if_needed(X)
        return columns.compact(X) if columns else X

    def _support_vectors(self, support: Ints) -> Data:
        if self.kernel.name == "precomputed":
            return np.empty((0, 0))
        vectors = take_rows(self.X, support)
        return vectors if self.kernel.is_given else vectors.astype(np.float64, copy=False)


def as_start(model: KernelModel, rows: int, factor: float = 1.0) -> Matrix:
    """A model's coefficients times `factor`, as the start for data of `rows` rows."""
    entries = model.coefficients.tocoo()
    samples = model.support[entries.col]
    kept = samples < rows
    parts = factor * entries.data[kept], (entries.row[kept], samples[kept])
    return sp.csr_array(parts, (entries.shape[0], rows))


def _check_room_for_pairs(classes: int) -> None:
    pairs = _pairs.pair_count(classes)
    needed = pairs * BYTES_PER_PROBLEM + 8 * classes * classes
    try:
        np.empty(needed, np.uint8)  # never touched, so it costs no time
    except MemoryError:
        raise MemoryError(
            f"{classes:,} classes make {pairs:,} one-vs-one problems, which need at least "
            f"{needed / 2**30:,.1f} GiB. If y is a quantity, use a regressor."
        ) from None
