"""SVC and SVR with ``max_support``: linear machines in the span of the basis, solved by sums.

The basis is the one that a fit in memory chooses; see csrc/capped/basis.h and span.h.
"""

from dataclasses import replace

import numpy as np
import scipy

from widemargin import _core
from widemargin._common import pairs
from widemargin._common.context import Context
from widemargin._common.report import Reports
from widemargin._common.sparse import Csr
from widemargin._common.task import Task
from widemargin._common.types import Floats, Matrix
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.local import core_data, support_vectors
from widemargin._kernel.model import KernelModel
from widemargin._kernel.settings import KernelSettings
from widemargin._kernel.trainer import Solution
from widemargin._linear.local import LinearSolver
from widemargin._linear.settings import Contrast, LinearOptions, LinearSettings, Objective
from widemargin.distributed._first_pass import Dataset
from widemargin.distributed._partitions import task_context
from widemargin.distributed._rounds import Driver, loss_table
from widemargin.distributed._rows import RowSet, stack, union
from widemargin.distributed._sums import solve_by_sums

# The start, from the sample, need not be close.
START = LinearOptions(tol=0.01, max_steps=200)
# Without max_iter. A fit takes some tens of passes.
MOST_PASSES = 1000


def solve_capped(data: Dataset, settings: KernelSettings, driver: Driver) -> Solution:
    basis = _choose_basis(data, settings.kernel, settings.machine.max_support, driver.context)
    problems = pairs.one_vs_one(len(data.class_rows) if data.classes else 0)
    solved = [
        _solve(data, settings, driver, basis, pair) for pair in zip(*problems[1:], strict=True)
    ]
    coefficients, intercepts, reports = map(np.concatenate, zip(*solved, strict=True))
    reports["kkt_violation"], reports["capped"] = np.nan, True
    used = np.flatnonzero(coefficients.any(axis=0))
    used = used[np.argsort(basis.labels[used], kind="stable")]
    model = _expansions(settings.kernel, basis.take(used), coefficients[:, used])
    n_support = np.bincount(basis.labels[used], minlength=len(data.class_rows)).astype(np.int32)
    model = replace(model, problems=problems, n_support=n_support, intercept=intercepts)
    return Solution(model, reports)


def _choose_basis(data: Dataset, kernel: Kernel, cap: int, context: Context) -> RowSet:
    weighted = True if data.class_factors is None else data.class_factors > 0
    places = _core.split_cap(data.class_rows * weighted, cap)

    def candidates(rows: RowSet) -> RowSet:
        kept = []
        for label, count in enumerate(places):
            (own,) = np.nonzero((rows.labels == label) & (rows.weights > 0))
            kept.append(_core.candidate_rows(rows.X, rows.numbers, own, count, task_context()))
        return rows.take(np.concatenate(kept))

    offered, chosen = data.reduce(candidates, lambda parts: candidates(stack(parts))), []
    for label in places.nonzero()[0]:
        own = offered.take(offered.labels == label)
        X, count = core_data(own.X, kernel), places[label]
        chosen.append(own.take(_core.independent_rows(kernel, X, count, context, chooses=True)))
    return union(*chosen)


def _solve(
    data: Dataset, settings: KernelSettings, driver: Driver, basis: RowSet, pair: tuple[int, int]
) -> tuple[Floats, Floats, Reports]:
    """One problem's coefficients over the basis, its intercept and its report."""
    (machine, kernel, options, _), context = settings, driver.context
    rows, coefficients, contrasts = np.arange(len(basis)), np.zeros((1, len(basis))), []
    if data.class_factors is not None:
        if not (present := np.isin(pair, basis.labels)).all():  # it loses to any other
            report = np.zeros(1, _core.REPORT)
            report["status"] = _core.Status.optimal
            return coefficients, np.array([present @ [1.0, -1.0]]), report
        rows = rows[np.isin(basis.labels, pair)]
        contrasts = [Contrast(*pair, *data.class_factors[list(pair)])]
        sample = union(data.sample, basis)
        sample = sample.take(np.isin(sample.labels, pair))
        data = data._replace(reader=data.reader._replace(pair=pair), sample=sample)

    both = core_data(basis.X[rows], kernel)
    rows = rows[_core.independent_rows(kernel, both, len(rows), context, chooses=False)]
    # The features are L^-1 k_Z(x), where K_ZZ = L L'.
    Z, identity = basis.take(rows), np.eye(len(rows))
    K = _expansions(kernel, Z, identity).predictor.decide(Z.X, context)
    L = np.linalg.cholesky(K if K.any() else identity)
    inverse = scipy.linalg.solve_triangular(L, identity, lower=True)
    features = _expansions(kernel, Z, inverse)

    def feature_map(X: Matrix) -> Floats:
        return features.predictor.decide(X, task_context())

    objective = Objective(machine.C, machine.epsilon, free_intercept=True)
    sample = data.weighted_up(data.sample)
    solver = LinearSolver(objective, START, features.predictor.decide(sample.X, context))
    task = Task(sample.weights, sample.targets, data.class_factors)
    start = solver.solve(task, contrasts, context).model
    passes = MOST_PASSES if options.max_steps < 0 else options.max_steps
    linear = LinearSettings(objective, LinearOptions(machine.tol, passes))
    losses = loss_table(machine.C, machine.epsilon, False, contrasts)
    model, report = solve_by_sums(data, linear, losses, start, driver, feature_map)
    coefficients[:, rows] = model.coef @ inverse
    return coefficients, model.intercept, report


def _expansions(kernel: Kernel, rows: RowSet, coefficients: Floats) -> KernelModel:
    """The functions ``coefficients @ K(rows, x)``."""
    count, vectors = len(coefficients), support_vectors(rows.X, kernel, np.arange(len(rows)))
    terms = vectors, np.array([len(rows)], np.int32), Csr.of(scipy.sparse.csr_array(coefficients))
    return KernelModel(kernel, pairs.one_vs_one(0, count), rows.numbers, *terms, np.zeros(count))
