"""Each family's decision values on the test rows of many folds, and the predictions they give."""

from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf
from sklearn.base import is_classifier
from sklearn.utils.extmath import row_norms
from sklearn.utils.sparsefuncs import mean_variance_axis

from widemargin._common import pairs
from widemargin._common.context import Context
from widemargin._common.report import Reports, stopped_short
from widemargin._common.sparse import is_sparse
from widemargin._common.task import Classes, Examples, Task
from widemargin._common.types import Floats, Ints, Matrix
from widemargin._core import KernelBlock, MachineKind, Readout, ReadoutKind, weighted_variance
from widemargin._estimators.base import collecting_shortfalls, record_of
from widemargin._estimators.kernel_base import KernelMachine
from widemargin._kernel.feasible import refuse_infeasible
from widemargin._kernel.kernels import Kernel, scale_gamma
from widemargin._kernel.local import Folds, LocalKernelTrainer
from widemargin._kernel.settings import KernelSettings
from widemargin._linear.local import LocalLinearTrainer
from widemargin._linear.settings import LinearSettings
from widemargin._search.folds import Fold
from widemargin._search.metrics import Metric

# The fit to all the rows has seen a fold's test rows, and a start within tol would be kept.
# So it is a start only if tol is at most this fraction of the spread of its decision values,
LARGEST_RELATIVE_TOL = 0.01
# and a linear machine, whose objective one row barely moves, is solved this much more closely.
TIGHTENING, TIGHTEST_TOL = 1e-4, 1e-11
SPREAD_ROWS = 100  # enough to measure that spread
# Under the linear kernel, a sum of terms larger than this in all would keep under six decimals.
LARGEST_LINEAR_SUM = 1e10


class Plan(NamedTuple):
    """By fold, the rows that it does not train on, those that it tests, and its class weights."""

    left_out: list[Ints]
    tests: list[Ints]
    class_weights: Floats | None  # if they differ from those of all the rows
    warm: bool  # whether to start from the fit to all the rows

    def weights_of(self, fold: int, whole: Examples) -> Floats:
        weights = whole.tasks[0].weights.copy()
        weights[self.left_out[fold]] = 0
        return weights

    def examples_of(self, fold: int, whole: Examples) -> Examples:
        weights = self.weights_of(fold, whole)
        own = None if self.class_weights is None else self.class_weights[fold]
        tasks = [
            Task(weights, t.targets, t.class_weights if own is None else own) for t in whole.tasks
        ]
        return Examples(whole.X, tasks, whole.classes)


class Solved(NamedTuple):
    values: Floats  # the folds' test rows, end to end, by decision functions
    reports: Reports  # folds by problems
    support: Ints  # by fold, the number of support vectors
    classes: Classes | None


def kernel_folds(
    settings: KernelSettings,
    examples: Examples,
    plan: Plan,
    block: KernelBlock | None,
    context: Context,
) -> Solved | None:
    """None if the folds are better fitted apart."""
    machine, kernel, tasks = settings.machine, settings.kernel, examples.tasks
    if machine.kind == MachineKind.nu_svc:
        for fold in range(len(plan.tests)):
            refuse_infeasible(machine, plan.examples_of(fold, examples))
    if kernel.name == "linear":
        largest = row_norms(examples.X, squared=True).max()
        if not machine.C * tasks[0].row_weights().sum() * largest <= LARGEST_LINEAR_SUM:
            return None
    # Only a convex problem has the same optimum from any start.
    warm = plan.warm and _is_semidefinite(kernel, examples.X)
    scales = settings.gamma_rule == "scale" and kernel.spec.parameters
    gammas = _scale_gammas(examples, plan, context) if scales else None
    sources = None if block is None else block.sources(np.arange(examples.shape[0]))
    trainer = LocalKernelTrainer(settings, examples, sources)
    kernel, start = trainer.resolve_kernel(context), None
    if warm:
        start, reports = trainer.solve(kernel, None, context)
        if stopped_short(reports).any():
            return None
        some = examples.X[:: max(examples.shape[0] // SPREAD_ROWS, 1)]
        spread = start.predictor.decide(some, context).std(axis=0).min()
        start = start if machine.tol <= LARGEST_RELATIVE_TOL * spread else None
    folds = Folds(plan.left_out, plan.tests, gammas, plan.class_weights)
    return Solved(*trainer.score_folds(kernel, start, folds, context), examples.classes)


def _is_semidefinite(kernel: Kernel, X: Matrix) -> bool:
    if kernel.name != "precomputed":
        return kernel.spec.is_semidefinite(kernel)
    shifted = np.array(X, np.float64)
    shifted.flat[:: len(X) + 1] += np.finfo(X.dtype).eps * len(X) * X.diagonal().max()  # rounding
    return bool(dpotrf(shifted.T, overwrite_a=True, clean=False)[1] == 0)


def _scale_gammas(examples: Examples, plan: Plan, context: Context) -> Floats:
    """A row adds to the variance as do two values that have its mean and standard deviation."""
    X = examples.X
    if is_sparse(X):
        means, variances = mean_variance_axis(X, axis=1)
    else:
        means, variances = X.mean(axis=1, dtype=float), X.var(axis=1, dtype=float)
    twos = means[:, None] + np.sqrt(variances)[:, None] * [-1, 1]
    weights = (plan.weights_of(fold, examples) for fold in range(len(plan.tests)))
    return np.array([scale_gamma(X.shape[1], weighted_variance(twos, w, context)) for w in weights])


def linear_folds(
    settings: LinearSettings, examples: Examples, plan: Plan, context: Context
) -> Solved | None:
    whole = None
    if plan.warm:
        tol = min(settings.options.tol, max(settings.options.tol * TIGHTENING, TIGHTEST_TOL))
        settings = settings._replace(options=settings.options._replace(tol=tol))
        with_dual = settings._replace(options=settings.options._replace(multipliers=True))
        whole, reports = LocalLinearTrainer(with_dual, examples).solve(None, context)
        if stopped_short(reports).any():
            return None
    values, by_fold = [], []
    for fold, test in enumerate(plan.tests):
        trainer = LocalLinearTrainer(settings, plan.examples_of(fold, examples))
        model, reports = trainer.solve(whole, context)
        values.append(examples.X[test] @ model.coef.T + model.intercept)
        by_fold.append(reports)
    return Solved(
        np.vstack(values), np.vstack(by_fold), np.zeros(len(values), np.intp), examples.classes
    )


def transformed_folds(machine: Any, folds: list[Fold]) -> tuple[list[Fold], Solved]:
    """Each has rows of its own, and so a fit of its own. Only those with the first's classes."""
    parts: list[tuple[Any, ...]] = []
    machine = copy(machine)
    machine.decision_function_shape = "ovo"
    decide = machine.decision_function if is_classifier(machine) else machine.predict
    for fold in folds:
        assert fold.transformed is not None
        X, y, params = fold.transformed
        with collecting_shortfalls():
            record = record_of(machine.fit(X, y, **params))
        if not parts:
            classes = record.classes
        if classes is None or np.array_equal(classes.labels, record.classes.labels):
            values, support = decide(fold.held_out), len(getattr(machine, "support_", ()))
            parts.append((fold, values.reshape(len(fold.test), -1), record.reports, support))
    kept, values, reports, counts = zip(*parts, strict=True)
    return list(kept), Solved(np.vstack(values), np.vstack(reports), np.array(counts), classes)


def responses(
    machine: Any, classes: Classes | None, values: Floats, context: Context, metric: Metric
) -> Any:
    """What the machine's ``predict`` or ``decision_function`` gives that metric."""
    functions, count = values.shape[1], len(classes.labels) if classes else 0
    voting = isinstance(machine, KernelMachine) and classes is not None and not classes.indicators
    if classes is None or metric.method == "decision_function":
        if voting and count > 2 and machine.decision_function_shape == "ovr":
            return Readout(ReadoutKind.one_vs_rest, functions, count).apply(values, context)
        if classes is not None and functions == 1 and metric.positive is not None:
            return values[:, 0] * (-1, 1)[classes.labels.tolist().index(metric.positive)]
        return values[:, 0] if functions == 1 else values
    winners: Any = values > 0
    if voting:
        vote = Readout(ReadoutKind.winner, functions, count, np.argsort(pairs.usual_order(count)))
        winners = vote.apply(values, context)[:, 0].astype(np.intp)
    elif not classes.indicators:
        winners = values.argmax(axis=1) if count > 2 else winners[:, 0]
    return classes.labels.take(winners)
