"""Fits and scores candidates on one fold."""

import time
from collections.abc import Callable, Iterable, Iterator
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.base import clone

from widemargin._common.context import cache_bytes
from widemargin._core import KernelBlock
from widemargin._estimators.base import BaseMachine, collecting_shortfalls, examples_for, fit_with
from widemargin._estimators.kernel_base import KernelMachine
from widemargin._kernel.local import LocalKernelTrainer
from widemargin._search.candidates import (
    Candidate,
    device_of,
    find_machine,
    fitted_machines,
    with_final_step,
)
from widemargin._search.folds import Fold, SearchInputs
from widemargin._search.sklearn_compat import call_scorer, split_params, strict, take


class Resources(NamedTuple):
    """The search's threads and cache, which the fits in progress divide."""

    threads: int
    auto_cache: int  # the bytes that cache_size="auto" stands for
    concurrent_fits: int = 1

    def cache_of(self, machine: Any) -> float:
        """The whole search's bytes; 0 if the machine has no cache_size that is valid."""
        size = getattr(machine, "cache_size", None)
        if isinstance(size, Real) and float(size) > 0:
            return cache_bytes(float(size), self.threads)
        return self.auto_cache if size == "auto" else 0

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
    steps_a_row: float = 0.0  # of the kernel solver, in its hardest problem
    support: int = 0  # the number of support vectors
    shared: bool = False  # whether it used a shared block
    train_scores: Any = None
    error: str | None = None
    shortfalls: tuple[str, ...] = ()  # what the fit would have warned of

    @property
    def unfinished(self) -> bool:
        """Whether the search's time ran out first."""
        return self.test_scores is None and self.error is None


# What a thread takes on at a time.
Work: TypeAlias = Callable[[Resources], Iterable[Outcome]]
Block: TypeAlias = KernelBlock | None


def run_path(
    inputs: SearchInputs, fold: Fold, path: list[Candidate], block: Block, resources: Resources
) -> Iterator[Outcome]:
    """The candidates differ only in C, which rises. Each starts from the one before."""
    step = resources.allot(path[0].step, warm=len(path) > 1)
    for candidate in path:
        if candidate is not path[0]:
            step.C = candidate.machine.C
        yield _try(inputs, fold, candidate.number, step, block)


def _try(inputs: SearchInputs, fold: Fold, number: int, step: Any, block: Block) -> Outcome:
    if fold.error is not None:
        return Outcome(number, fold.number, fold.seconds, error=fold.error)
    started = time.perf_counter() - fold.seconds
    try:
        with collecting_shortfalls() as shortfalls:  # a thread's warnings would go astray
            _fit(inputs, fold, step, block)
    except Exception as error:
        seconds = time.perf_counter() - started
        return Outcome(number, fold.number, seconds, error=inputs.failure(error))
    fitted = time.perf_counter()
    test_scores = _score(inputs, fold, step, fold.test)
    machines = [each for each in fitted_machines(step) if isinstance(each, KernelMachine)]
    return Outcome(
        number,
        fold.number,
        fit_time=fitted - started,
        score_time=time.perf_counter() - fitted,
        test_scores=test_scores,
        steps_a_row=max((np.max(each.n_iter_) for each in machines), default=0) / len(fold.train),
        support=sum(len(each.support_) for each in machines),
        shared=block is not None,
        train_scores=_score(inputs, fold, step, fold.train) if inputs.train_scores else None,
        shortfalls=tuple(dict.fromkeys(shortfalls)),
    )


def _fit(inputs: SearchInputs, fold: Fold, step: Any, block: Block) -> Any:
    X, y, params = rows = fold.training(inputs)
    if block is None or not params.keys() <= {"sample_weight"}:
        return step.fit(X, y, **params)

    def on_block(draft: Any, settings: Any, _: Any) -> LocalKernelTrainer:
        examples = examples_for(draft, X, y, rows.weights)
        sources = block.sources(np.arange(examples.shape[0]) if fold.transformed else fold.train)
        return LocalKernelTrainer(settings, examples, sources)

    return fit_with(step, on_block)


def _score(inputs: SearchInputs, fold: Fold, step: Any, indices: Any) -> Any:
    if indices is fold.test and fold.held_out is not None:
        estimator, X, y = step, fold.held_out, take(inputs.rows.y, indices)
        params = split_params(inputs.rows.X, inputs.score_params, indices)
    else:
        estimator = with_final_step(fold.estimator, step)
        X, y, params = fold.rows(inputs, indices, inputs.score_params)
    if device_of(step) != "cpu":  # scikit-learn would turn the device's errors into a score
        try:
            return call_scorer(estimator, X, y, strict(inputs.scorer), params, "raise")
        except Exception as error:
            inputs.failure(error)
    return call_scorer(estimator, X, y, inputs.scorer, params, inputs.error_score)
