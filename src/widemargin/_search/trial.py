"""Fits and scores candidates on one fold."""

import time
from collections.abc import Callable, Iterable, Iterator
from numbers import Real
from traceback import format_exc
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from widemargin._common.context import cache_bytes
from widemargin._common.rows import row_count
from widemargin._core import KernelBlock
from widemargin._estimators.base import (
    BaseMachine,
    collecting_shortfalls,
    examples_for,
    fit_with,
    record_of,
)
from widemargin._estimators.kernel_base import KernelMachine
from widemargin._kernel.local import LocalKernelTrainer
from widemargin._search.candidates import Candidate, find_machine, with_final_step
from widemargin._search.folds import Fold, SearchInputs
from widemargin._search.sklearn_compat import call_scorer, only_predicts, split_params, take
from widemargin._search.wrappers import fitted_machines


class Job(NamedTuple):
    fold: Fold
    path: list[Candidate]  # by rising C: each starts from the one before
    block: KernelBlock | None = None


class Resources(NamedTuple):
    """The search's threads and cache, which the fits in progress divide."""

    threads: int
    auto_cache: int  # the bytes that cache_size="auto" stands for
    concurrent_fits: int = 1

    def cache_of(self, machine: Any) -> float | None:
        """The whole search's bytes; None if the machine has no cache_size that is valid."""
        size = getattr(machine, "cache_size", None)
        if isinstance(size, Real) and float(size) > 0:
            return cache_bytes(float(size), self.threads)
        return self.auto_cache if size == "auto" else None

    def allot(self, step: Any, *, warm: bool = False) -> Any:
        """A fresh copy of `step`, whose machine keeps to one fit's part."""
        step = clone(step)
        if isinstance(machine := find_machine(step)[1], BaseMachine):
            machine.n_jobs = self.threads // self.concurrent_fits
            machine.verbose, machine.warm_start = False, warm
        if isinstance(machine, KernelMachine) and (cache := self.cache_of(machine)):
            machine.cache_size = cache / 2**20 / self.concurrent_fits
        return step


class Outcome(NamedTuple):
    candidate: int
    fold: int
    fit_time: float = 0.0
    score_time: float = 0.0
    test_scores: Any = None  # a number, or a dict of them; None if there was no model to score
    train_scores: Any = None
    error: str | None = None
    shortfalls: tuple[str, ...] = ()  # what the fit would have warned of
    steps_a_row: float = 0.0  # of the kernel solver, in its hardest problem
    support: int = 0  # the number of support vectors
    shared: bool = False  # whether it used a shared block

    @property
    def unfinished(self) -> bool:
        """Whether the search's time ran out first."""
        return self.test_scores is None and self.error is None


# What a thread takes on at a time.
Work: TypeAlias = Callable[[Resources], Iterable[Outcome]]


def run_job(inputs: SearchInputs, job: Job, resources: Resources) -> Iterator[Outcome]:
    step = None
    for candidate in job.path:
        if step is None:
            step = resources.allot(candidate.step, warm=len(job.path) > 1)
        else:
            step.C = candidate.machine.C
        yield _try(inputs, job, candidate.number, step)


def _try(inputs: SearchInputs, job: Job, number: int, step: Any) -> Outcome:
    fold = job.fold
    if fold.error is not None:
        return Outcome(number, fold.number, fold.seconds, error=fold.error)
    started = time.perf_counter() - fold.seconds
    try:
        with collecting_shortfalls() as shortfalls:  # a thread's warnings would go astray
            fit_fold(step, inputs, fold, job.block)
    except Exception:
        if inputs.error_score == "raise":
            raise
        return Outcome(number, fold.number, time.perf_counter() - started, error=format_exc())
    fitted = time.perf_counter()
    test_scores = _score(inputs, fold, step, fold.test)
    fits = [record_of(each) for each in fitted_machines(step) if isinstance(each, KernelMachine)]
    return Outcome(
        number,
        fold.number,
        fit_time=fitted - started,
        score_time=time.perf_counter() - fitted,
        test_scores=test_scores,
        train_scores=_score(inputs, fold, step, fold.train) if inputs.train_scores else None,
        shortfalls=tuple(dict.fromkeys(shortfalls)),
        steps_a_row=max((fit.reports["steps"].max() for fit in fits), default=0) / len(fold.train),
        support=sum(len(fit.model.support) for fit in fits),
        shared=job.block is not None,
    )


def fit_fold(step: Any, inputs: SearchInputs, fold: Fold, block: KernelBlock | None) -> None:
    rows = fold.training(inputs)
    if block is None or not rows.params.keys() <= {"sample_weight"}:
        step.fit(rows.X, rows.y, **rows.params)
        return

    def on_block(draft: Any, settings: Any, _: Any) -> LocalKernelTrainer:
        sources = block.sources(np.arange(row_count(rows.X)) if fold.transformed else fold.train)
        examples = examples_for(draft, rows.X, rows.y, rows.weights)
        return LocalKernelTrainer(settings, examples, sources)

    fit_with(step, on_block)


def _score(inputs: SearchInputs, fold: Fold, step: Any, indices: Any) -> Any:
    if indices is fold.test and skips_transformers(inputs, fold):
        estimator, X, y = step, fold.held_out, take(inputs.y, indices)
        params = split_params(inputs.X, inputs.score_params, indices)
    else:
        estimator = with_final_step(fold.estimator, step)
        X, y, params = fold.rows(inputs, indices, inputs.score_params)
    return call_scorer(estimator, X, y, inputs.scorer, params, inputs.error_score)


def skips_transformers(inputs: SearchInputs, fold: Fold) -> bool:
    """Whether the scorer can be given the last step alone, with rows that are transformed."""
    return (
        fold.held_out is not None
        and type(fold.estimator) is Pipeline
        and not get_config()["enable_metadata_routing"]
        and only_predicts(inputs.scorer)
    )
