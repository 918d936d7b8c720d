"""Runs fits side by side on one computer's threads, in the order that lets them share work."""

import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import joblib
import numpy as np
import scipy.sparse as sp
from sklearn import config_context, get_config
from sklearn.base import is_classifier

from widemargin._common.context import Context, cache_bytes
from widemargin._common.task import Examples, Task
from widemargin._common.types import Ints, Matrix
from widemargin._estimators.base import (
    settings_of,
)
from widemargin._estimators.kernel_base import KernelMachine
from widemargin._estimators.sklearn_compat import check_parameters
from widemargin._estimators.targets import check_weights
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.local import LocalKernelTrainer
from widemargin._kernel.settings import KernelSettings
from widemargin._search import gram
from widemargin._search.candidates import Candidate, grouped
from widemargin._search.folds import Fold, Study, TransformedFold, size_of
from widemargin._search.scales import as_matrix
from widemargin._search.trial import Job, Lane, Outcome, is_plain, run_job

T = TypeVar("T")
R = TypeVar("R")


class Abandoned(BaseException):
    """Ends a fit on another thread, once the search has failed or been interrupted."""


class Table(NamedTuple):
    """Rows that one matrix can cover, and each fold's training and test rows among them."""

    X: Matrix
    places: dict[Fold, tuple[Ints, Ints]]


@dataclass(frozen=True)
class Crew:
    threads: int
    on_fits: Callable[[int], Any] = lambda count: None

    def map(self, function: Callable[[T], R], items: Sequence[T], lanes: int = 0) -> list[R]:
        config = get_config()

        def call(item: T) -> R:
            with config_context(**config):
                return function(item)

        lanes = min(lanes or self.threads, len(items))
        if lanes <= 1:
            return [function(item) for item in items]
        # scikit-learn's checks save and restore the warning filters, and threads can mix those up.
        with warnings.catch_warnings():
            parallel = joblib.Parallel(lanes, backend="threading", pre_dispatch="all")
            return list(parallel(map(joblib.delayed(call), items)))

    def evaluate(
        self, study: Study, folds: list[Fold], candidates: list[Candidate]
    ) -> list[Outcome]:
        """Every candidate on every fold. The candidates have one setting, that of the folds."""
        outcomes = []
        transformed = isinstance(folds[0], TransformedFold)
        for same_rows in [[fold] for fold in folds] if transformed else [folds]:
            outcomes += self._share(study, same_rows, candidates)
        done = {(outcome.fold, outcome.candidate) for outcome in outcomes}
        jobs = [
            Job(fold, path)
            for fold in folds
            for path in _paths(study, fold, candidates)
            if (fold.number, path[0].number) not in done
        ]
        return outcomes + self._run(study, jobs)

    def _share(self, study: Study, folds: list[Fold], candidates: list[Candidate]) -> list[Outcome]:
        """Run those fits that gain by a shared matrix."""
        eligible = [candidate for candidate in candidates if _can_share(candidate.machine)]
        if not eligible or folds[0].error is not None:
            return []
        budget = min(self._budget(candidate.machine) for candidate in eligible)
        if 8 * (len(folds[0].train) + len(folds[0].test)) ** 2 > budget:
            return []
        try:
            table = _table(study, folds)
            classes = len(np.unique(study.y)) if is_classifier(eligible[0].machine) else 0
        except (TypeError, ValueError):  # each fit will say what is wrong with the data
            return []
        jobs = _by_kernel(study, table, eligible)
        fits = {kernel: len(some) for kernel, some in jobs.items()}
        kernels = gram.worth_sharing(table.X, fits, classes, budget)
        outcomes: list[Outcome] = []
        for kernel, K in gram.kernel_matrices(table.X, kernels, budget, self.map):
            if K is not None:
                served = [
                    job._replace(gram=gram.Gram(kernel, K, table.X, *table.places[job.fold]))
                    for job in jobs[kernel]
                ]
                outcomes += self._run(study, served)
        return outcomes

    def _run(self, study: Study, jobs: list[Job]) -> list[Outcome]:
        if not jobs:
            return []
        # Each fit in progress holds a copy of its rows. Large ones take turns, on all the threads.
        rows = max(size_of(study.X), jobs[0].fold.__sizeof__(), 1)
        lanes = max(min(self.threads, len(jobs), self._budget(None) // rows), 1)
        over = threading.Event()

        def check(done: int, violation: float) -> None:
            if over.is_set():
                raise Abandoned

        def run(job: Job) -> list[Outcome]:
            outcomes = run_job(study, job, Lane(self.threads // lanes, lanes, check))
            self.on_fits(len(outcomes))
            return outcomes

        try:
            # A large C takes longest, so it goes first and the threads end together.
            order = sorted(jobs, key=lambda job: -_price(job.path[-1]))
            return [outcome for some in self.map(run, order, lanes) for outcome in some]
        finally:
            over.set()

    def _budget(self, machine: KernelMachine | None) -> int:
        return cache_bytes("auto" if machine is None else machine.cache_size, self.threads)


def _is_valid(machine: Any) -> bool:
    try:
        check_parameters(machine)
    except ValueError:
        return False
    return True


def _can_share(machine: Any) -> bool:
    return (
        is_plain(machine)
        and isinstance(machine, KernelMachine)
        and _is_valid(machine)
        and machine.kernel in gram.SHAREABLE
    )


def _price(candidate: Candidate) -> float:
    C = getattr(candidate.machine, "C", 0)
    return float(C) if isinstance(C, int | float | np.number) else 0.0


def _paths(study: Study, fold: Fold, candidates: list[Candidate]) -> list[list[Candidate]]:
    """Warm starts along C pay for the linear machines on dense rows, and nowhere else."""
    X = fold.seen.X if isinstance(fold, TransformedFold) and fold.seen else study.X

    def path(candidate: Candidate) -> Any:
        machine = candidate.machine
        linear = is_plain(machine) and not isinstance(machine, KernelMachine)
        return candidate.path if linear and not sp.issparse(X) else candidate.number

    return [sorted(some, key=_price) for some in grouped(candidates, path).values()]


def _table(study: Study, folds: list[Fold]) -> Table:
    fold = folds[0]
    if not isinstance(fold, TransformedFold):
        return Table(as_matrix(study.X), {each: (each.train, each.test) for each in folds})
    parts = [as_matrix(fold.training(study).X), as_matrix(fold.held_out)]
    X = sp.vstack(parts, format="csr") if any(map(sp.issparse, parts)) else np.vstack(parts)
    train, test = np.split(np.arange(X.shape[0]), [parts[0].shape[0]])
    return Table(X, {fold: (train, test)})


def _by_kernel(study: Study, table: Table, candidates: list[Candidate]) -> dict[Kernel, list[Job]]:
    """A job for each fit, under its kernel. With gamma="scale", that differs from fold to fold."""

    def spelling(candidate: Candidate) -> tuple[Any, ...]:
        machine = candidate.machine
        return machine.kernel, machine.gamma, machine.degree, machine.coef0

    jobs: dict[Kernel, list[Job]] = {}
    for alike in grouped(candidates, spelling).values():
        for fold in table.places:
            with suppress(TypeError, ValueError):  # the fit will report it
                kernel = _resolve(alike[0].machine, study, fold)
                jobs.setdefault(kernel, []).extend(Job(fold, [each]) for each in alike)
    return jobs


def _resolve(machine: KernelMachine, study: Study, fold: Fold) -> Kernel:
    context = Context.start(1)
    settings: KernelSettings = settings_of(machine, context)
    if settings.gamma_rule is None:
        return settings.kernel
    rows = fold.training(study)
    X = as_matrix(rows.X)
    examples = Examples(X, [Task(check_weights(rows.params.get("sample_weight"), X))])
    return LocalKernelTrainer(settings, examples).resolve_kernel(context)
