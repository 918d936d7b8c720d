"""Fits a candidate to many folds at once, and scores them together from their decision values.

It is a short cut, and takes only what it can give GridSearchCV's scores for. A fold that it leaves
without an outcome, for whatever reason, is then fitted as usual, which reports any fault.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import filterfalse
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.linalg.lapack import dpotrf
from sklearn import get_config
from sklearn.utils import gen_even_slices
from sklearn.utils.extmath import row_norms

from widemargin._common import pairs
from widemargin._common.report import Reports, finite_scores, stopped_short
from widemargin._common.task import Examples, Task
from widemargin._common.types import Floats, Matrix
from widemargin._core import MachineKind
from widemargin._estimators import base
from widemargin._estimators.kernel_base import KernelMachine
from widemargin._estimators.sklearn_compat import check_parameters
from widemargin._estimators.targets import class_weights
from widemargin._interop.pipelines import decision_values
from widemargin._kernel.feasible import refuse_infeasible
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.local import Folds, LocalKernelTrainer
from widemargin._linear.local import LocalLinearTrainer
from widemargin._search.candidates import Candidate
from widemargin._search.folds import MANY_FOLDS, Fold, SearchInputs, nearly_whole
from widemargin._search.metrics import Metrics, responses, score_all
from widemargin._search.sklearn_compat import metrics_of
from widemargin._search.trial import Block, Outcome, Resources, Work, run_path

FEW_ROWS = 1000  # up to which Python takes about as long over a fit as the core does
MOST_VALUES = 1 << 22  # weights and decision values that are held at once
# The fit to all the rows has seen a fold's test rows, and a start within tol would be kept.
# So it is a start only if tol is at most this fraction of the spread of its decision values,
LARGEST_RELATIVE_TOL = 0.01
# and a linear machine, whose objective one row barely moves, is solved this much more closely.
TIGHTENING, TIGHTEST_TOL = 1e-4, 1e-11
SPREAD_ROWS = 100  # enough to measure that spread
# Under the linear kernel, a sum of terms larger than this in all would keep under six decimals.
LARGEST_LINEAR_SUM = 1e10

# The decision values of the folds' test rows, end to end; and by fold, the problems' reports and
# the number of support vectors.
Solved: TypeAlias = tuple[Floats, Reports, Any]
Parts: TypeAlias = dict[Fold, Examples]  # what each fold trains on, as weights on all the rows


class Unsuited(Exception):
    """The folds are better fitted one by one."""


def joint_work(
    inputs: SearchInputs, folds: list[Fold], candidate: Candidate, block: Block, threads: int
) -> list[Work]:
    """Empty if the folds are better fitted one by one."""
    rows, step = len(inputs.labels), candidate.step
    warm = nearly_whole(folds, rows)
    if step is candidate.estimator:
        pays = (rows <= FEW_ROWS or warm or block) and set(inputs.rows.params) <= {"sample_weight"}
    else:
        pays = rows <= FEW_ROWS and not block and all(fold.held_out is not None for fold in folds)
    asks_more = inputs.train_scores or get_config()["enable_metadata_routing"]
    if not (folds and pays and _suits(step) and not asks_more):
        return []
    tested = max(len(fold.test) for fold in folds)
    most = MOST_VALUES // (rows + pairs.pair_count(int(inputs.labels.max()) + 1) * tested)
    if most < min(len(folds), MANY_FOLDS) or not (metrics := metrics_of(inputs.scorer, step)):
        return []
    parts = max(min(threads, len(folds) // MANY_FOLDS), -(-len(folds) // most))
    joint = Joint(inputs, candidate, block, metrics, warm)
    return [partial(joint.run, folds[part]) for part in gen_even_slices(len(folds), parts)]


def _suits(step: Any) -> bool:
    """Whether its predictions are those of the exact optimum, however that is reached."""
    return (
        type(step) in base.MACHINES.values()
        and not (base.wants_probabilities(step) or getattr(step, "break_ties", False))
        and getattr(step, "max_support", None) is None
        and step.max_time is None
        and not callable(getattr(step, "kernel", None))  # whose values may depend on other rows
    )


class Joint(NamedTuple):
    inputs: SearchInputs
    candidate: Candidate
    block: Block
    metrics: Metrics
    warm: bool  # whether to start from the fit to all the rows

    def run(self, folds: list[Fold], resources: Resources) -> Iterator[Outcome]:
        done = {}
        with suppress(Exception):
            done = dict(self._outcomes(resources.allot(self.candidate.step), folds))
        yield from done.values()
        for fold in filterfalse(done.get, folds):
            yield from run_path(self.inputs, fold, [self.candidate], self.block, resources)

    def _outcomes(self, machine: Any, folds: list[Fold]) -> Iterator[tuple[Fold, Outcome]]:
        started = time.perf_counter()
        solve = _solve_transformed if folds[0].transformed else self._solve
        folds, classes, (values, reports, support) = solve(machine, folds)
        fitted, tests = time.perf_counter(), [fold.test for fold in folds]
        respond = partial(responses, machine, classes, finite_scores(values))
        scores = score_all(self.metrics, self.inputs, tests, respond)
        fit_time, score_time = np.diff([started, fitted, time.perf_counter()]) / len(folds)
        steps = reports["steps"].max(axis=1) * isinstance(machine, KernelMachine)
        for at in np.flatnonzero(~stopped_short(reports).any(axis=1)).tolist():
            fold = folds[at]
            times = fit_time + fold.seconds, score_time
            work = steps[at] / len(fold.train), support[at], self.block is not None
            yield fold, Outcome(self.candidate.number, fold.number, *times, scores[at], *work)

    def _solve(self, machine: Any, folds: list[Fold]) -> tuple[list[Fold], Any, Solved]:
        check_parameters(machine)
        whole, context = self.inputs.rows.checked_for(machine), base.context_of(machine)
        parts = {fold: part for fold in folds if (part := _part(machine, whole, fold))}
        solve = self._solve_kernel if isinstance(machine, KernelMachine) else self._solve_linear
        solved = solve(base.settings_of(machine, context), whole, parts, context)
        return list(parts), whole.classes, solved

    def _solve_kernel(self, settings: Any, whole: Examples, parts: Parts, context: Any) -> Solved:
        machine, kernel, X = settings.machine, settings.kernel, whole.X
        for part in parts.values() if machine.kind == MachineKind.nu_svc else ():
            refuse_infeasible(machine, part)
        total = machine.C * whole.tasks[0].row_weights().sum()
        if kernel.name == "linear" and not total * row_norms(X).max() ** 2 <= LARGEST_LINEAR_SUM:
            raise Unsuited
        sources = self.block.sources(np.arange(X.shape[0])) if self.block else None
        settings = settings._replace(options=settings.options._replace(has_folds=True))
        trainer = LocalKernelTrainer(settings, whole, sources)
        kernel, start = trainer.resolve_kernel(context), None
        # Only a convex problem has the same optimum from any start.
        if warm := self.warm and _is_semidefinite(kernel, X):
            model = _finished(*trainer.solve(kernel, None, context))
            values = model.predictor.decide(X[:: max(X.shape[0] // SPREAD_ROWS, 1)], context)
            start = model if machine.tol <= LARGEST_RELATIVE_TOL * values.std(0).min() else None
        weights, _, by_class = zip(*(part.tasks[0] for part in parts.values()), strict=True)
        tests, factors = [fold.test for fold in parts], None if len(whole.tasks) > 1 else by_class
        scales = settings.gamma_rule == "scale" and bool(kernel.spec.parameters)
        # The fit to all the rows has shown that the pairs that this leaves out would not fail.
        votes = warm and all(metric.method == "predict" for metric in self.metrics.values())
        folds = Folds(np.array(weights), tests, factors, scales, votes)
        return trainer.score_folds(kernel, start, folds, context)

    def _solve_linear(self, settings: Any, whole: Examples, parts: Parts, context: Any) -> Solved:
        start, options = None, settings.options
        if self.warm:
            tol = min(options.tol, max(options.tol * TIGHTENING, TIGHTEST_TOL))
            settings = settings._replace(options=options._replace(tol=tol))
            with_dual = settings._replace(options=options._replace(tol=tol, multipliers=True))
            start = _finished(*LocalLinearTrainer(with_dual, whole).solve(None, context))
        values, reports = [], []
        for fold, part in parts.items():
            model, own = LocalLinearTrainer(settings, part).solve(start, context)
            values.append(whole.X[fold.test] @ model.coef.T + model.intercept)
            reports.append(own)
        return np.vstack(values), np.vstack(reports), [0] * len(parts)


def _solve_transformed(machine: Any, folds: list[Fold]) -> tuple[list[Fold], Any, Solved]:
    """Each has rows of its own, and so a fit of its own. Only those with the first's classes."""
    parts: list[tuple[Any, ...]] = []
    for fold in folds:
        assert fold.transformed is not None
        X, y, params = fold.transformed
        with base.collecting_shortfalls():
            record = base.record_of(machine.fit(X, y, **params))
        if not parts:
            classes = record.classes
        if classes is None or np.array_equal(classes.labels, record.classes.labels):
            support = len(getattr(machine, "support_", ()))
            parts.append((fold, decision_values(machine, fold.held_out), record.reports, support))
    kept, values, reports, counts = zip(*parts, strict=True)
    return list(kept), classes, (np.vstack(values), np.vstack(reports), counts)


def _part(machine: Any, whole: Examples, fold: Fold) -> Examples | None:
    """None for a fold that tests no row, or lacks a class."""
    counts = np.bincount(fold.train, minlength=whole.shape[0])
    tasks = [Task(counts * t.weights, t.targets, t.class_weights) for t in whole.tasks]
    if len(fold.test) == 0 or (whole.classes and not all(task.present().all() for task in tasks)):
        return None
    if whole.classes and machine.class_weight == "balanced":
        (task,) = tasks  # as the core takes one set of class weights for each fold
        factors = class_weights("balanced", whole.classes.labels, task.class_totals())
        tasks = [task._replace(class_weights=factors)]
    return Examples(whole.X, tasks, whole.classes)


def _finished(model: Any, reports: Reports) -> Any:
    if stopped_short(reports).any():
        raise Unsuited
    return model


def _is_semidefinite(kernel: Kernel, X: Matrix) -> bool:
    if kernel.name != "precomputed":
        return kernel.spec.is_semidefinite(kernel)
    shifted = np.array(X, np.float64)
    shifted.flat[:: len(X) + 1] += np.finfo(X.dtype).eps * len(X) * X.diagonal().max()  # rounding
    return bool(dpotrf(shifted.T, overwrite_a=True, clean=False)[1] == 0)
