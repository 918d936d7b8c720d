"""SVC and SVR with ``max_support``: linear machines in the span of the basis, solved by sums.

The basis is the one that a fit in memory chooses; see csrc/capped/basis.h and span.h.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from widemargin import _core
from widemargin._common.context import Context
from widemargin._common.report import Reports
from widemargin._common.sparse import Csr, UsedColumns
from widemargin._common.task import Task
from widemargin._common.types import Floats, Ints, Matrix
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.local import support_vectors
from widemargin._kernel.model import KernelModel
from widemargin._kernel.predictor import Predictor
from widemargin._kernel.trainer import Solution
from widemargin._linear.local import LinearSolver
from widemargin._linear.settings import Contrast, LinearOptions, LinearSettings, Objective
from widemargin.distributed._kernel import DaskKernelTrainer
from widemargin.distributed._partitions import Block, task_context
from widemargin.distributed._reading import Reader
from widemargin.distributed._rows import RowSet, stack, union
from widemargin.distributed._scan import loss_table
from widemargin.distributed._sums import solve_by_sums

# The start, from the sample, need not be close.
START = LinearOptions(tol=0.01, max_steps=200)
# Without max_iter. A fit takes some tens of passes.
MOST_PASSES = 1000

Candidates = tuple[RowSet, Ints]  # and the number of rows of each class


class CappedDaskTrainer(DaskKernelTrainer):
    def solve(self, kernel: Kernel, start: Csr | None, context: Context) -> Solution:
        cap = self.settings.machine.max_support
        if not 0 < cap < self.data.weighted_rows:
            return super().solve(kernel, start, context)
        basis = self._choose_basis(kernel, cap, context)
        labels = basis.targets if self.classes else np.zeros(len(basis), np.intp)
        solved = [
            self._solve_problem(kernel, basis, sides, context)
            for sides in zip(self.problems.positive, self.problems.negative, strict=True)
        ]
        rows, values, intercepts, reports = zip(*solved, strict=True)
        problems, used = np.arange(len(rows)).repeat(list(map(len, rows))), np.concatenate(rows)
        support = np.unique(used)
        support = support[np.argsort(labels[support], kind="stable")]
        places = np.zeros(len(basis), np.intp)
        places[support] = np.arange(len(support))
        model = KernelModel(
            kernel,
            self.problems,
            basis.numbers[support].astype(np.int32 if self.shape[0] < 2**31 else np.int64),
            support_vectors(basis.X, kernel, support),
            np.bincount(labels[support], minlength=len(self.data.class_totals)).astype(np.int32),
            Csr.of_entries(
                np.concatenate(values), problems, places[used], (len(rows), len(support))
            ),
            np.array(intercepts),
        )
        whole = np.concatenate(reports)
        whole["kkt_violation"], whole["capped"] = np.nan, True
        return Solution(model, whole)

    def _choose_basis(self, kernel: Kernel, cap: int, context: Context) -> RowSet:
        factors = self.classes.weights if self.classes else None
        candidates, sizes = self.data.reduce(partial(_offer, factors, cap), partial(_merge, cap))
        labels = candidates.targets if self.classes else np.zeros(len(candidates))
        order, chosen = np.argsort(_core.candidate_keys(candidates.numbers)), []
        for label, places in enumerate(_core.split_cap(sizes, cap)):
            if len(own := order[labels[order] == label][: _core.CANDIDATES_A_PLACE * places]):
                chosen.append(own[_independent(kernel, candidates.X[own], places, context)])
        basis: RowSet = candidates.take(np.sort(np.concatenate(chosen)))
        return basis

    def _solve_problem(
        self, kernel: Kernel, basis: RowSet, sides: tuple[int, int], context: Context
    ) -> tuple[Ints, Floats, float, Reports]:
        """Its rows of the basis, their coefficients, the intercept and the report."""
        data, (machine, _, options, *_) = self.data, self.settings
        rows, totals, contrasts = np.arange(len(basis)), data.class_totals, []
        if self.classes:
            assert self.classes.weights is not None
            if not (present := np.isin(sides, basis.targets)).all():  # it loses to any other
                report = np.zeros(1, _core.REPORT)
                report["status"] = _core.Status.optimal
                return rows[:0], np.empty(0), float(present @ [1, -1]), report
            rows = rows[np.isin(basis.targets, sides)]
            contrasts = [Contrast(*sides, *self.classes.weights[list(sides)])]
            sample = union(data.sample, basis)
            sample = sample.take(np.isin(sample.targets, sides))
            data = data._replace(reader=PairReader(**vars(data.reader), sides=sides), sample=sample)

        rows = rows[_independent(kernel, basis.X[rows], len(rows), context)]
        features = span_features(kernel, basis.X[rows], context)
        objective = Objective(machine.C, machine.epsilon, free_intercept=True)
        sample = data.sample
        labels = sample.targets if self.classes else np.zeros(len(sample), np.intp)
        weights = sample.weights * totals[labels] / np.bincount(labels, sample.weights)[labels]
        task = Task(weights, sample.targets, np.ones(len(totals)) if self.classes else None)
        solver = LinearSolver(objective, START, features.decide(sample.X, context))
        start = solver.solve(task, contrasts, context).model
        passes = MOST_PASSES if options.max_steps < 0 else options.max_steps
        settings = LinearSettings(objective, LinearOptions(machine.tol, passes))
        losses = loss_table(machine.C, machine.epsilon, False, contrasts)
        model, report = solve_by_sums(
            data, settings, losses, start, self.session, FeatureMap(features)
        )
        values = model.coef[0] @ features.coefficients.to_scipy()
        return rows, values, model.intercept[0], report


@dataclass(frozen=True, eq=False)
class PairReader(Reader):
    sides: tuple[int, int]

    def read(self, block: Block) -> RowSet | None:
        rows = super().read(block)
        return rows and (rows.take(np.isin(rows.targets, self.sides)) or None)


class FeatureMap:
    """Pickles without the predictor's packed copy, which each worker makes for itself."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def __reduce__(self) -> tuple[Any, ...]:
        return FeatureMap, (replace(self._predictor),)

    def __call__(self, X: Matrix) -> Floats:
        return self._predictor.decide(X, task_context())


def span_features(kernel: Kernel, Z: Matrix, context: Context) -> Predictor:
    """Its functions are the features L^-1 k_Z(x), where K_ZZ = L L'."""
    size = Z.shape[0]
    vectors = support_vectors(Z, kernel, np.arange(size))

    def combining(matrix: Floats) -> Predictor:
        coefficients = Csr.of(scipy.sparse.csr_array(matrix))
        return Predictor(
            kernel, np.arange(size), vectors, coefficients, np.zeros(size), np.empty(0, np.intp)
        )

    K = combining(np.eye(size)).decide(vectors, context)
    L = np.linalg.cholesky(K if K.any() else np.eye(size))
    return combining(scipy.linalg.solve_triangular(L, np.eye(size), lower=True))


def _independent(kernel: Kernel, X: Matrix, most: int, context: Context) -> Ints:
    columns = UsedColumns.if_needed(X)
    rows: Ints = _core.independent_rows(kernel, columns.compact(X) if columns else X, most, context)
    return rows


def _offer(factors: Floats | None, cap: int, rows: RowSet) -> Candidates:
    labels = np.zeros(len(rows), np.intp) if factors is None else rows.targets
    (kept,) = np.nonzero(rows.weights * (1 if factors is None else factors[labels]))
    sizes = np.bincount(labels[kept], minlength=1 if factors is None else len(factors))
    return rows.take(kept[_likeliest(rows.numbers[kept], labels[kept], sizes, cap)]), sizes


def _merge(cap: int, parts: Sequence[Candidates]) -> Candidates:
    rows, sizes = stack([rows for rows, _ in parts]), np.sum([sizes for _, sizes in parts], axis=0)
    labels = rows.targets if len(sizes) > 1 else np.zeros(len(rows), np.intp)
    return rows.take(_likeliest(rows.numbers, labels, sizes, cap)), sizes


def _likeliest(numbers: Ints, labels: Ints, sizes: Ints, cap: int) -> Ints:
    """The places of all the rows that can still be candidates. A class that is cut to its share
    of the cap now has no larger share later."""
    most = _core.CANDIDATES_A_PLACE * (_core.split_cap(sizes, cap).max() + 1)
    order = np.lexsort([_core.candidate_keys(numbers), labels])
    ranks = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[ranks < most])
