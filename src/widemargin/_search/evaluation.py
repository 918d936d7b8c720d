"""Scores candidates on every fold, on this computer's threads or on joblib's workers."""

import math
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, repeat
from typing import Any, TypeAlias

import joblib
import numpy as np
from joblib.parallel import get_active_backend
from sklearn.pipeline import Pipeline
from sklearn.utils import gen_even_slices
from sklearn.utils.parallel import Parallel, delayed

from widemargin._common.context import thread_count
from widemargin._common.types import Floats, Ints
from widemargin._search.candidates import Candidate, Params, find_machine, grouped
from widemargin._search.folds import Fold, SearchInputs, rows_inside
from widemargin._search.scales import Scales, measure
from widemargin._search.scheduler import FitScheduler
from widemargin._search.trial import Outcome

Split: TypeAlias = tuple[Ints, Ints]

WAVE_FRACTION = 1 / 8  # of the cache budget, for the transformed folds that are held at once


class Evaluation:
    """Everything tried so far."""

    def __init__(self, inputs: SearchInputs, splits: list[Split]) -> None:
        self.inputs, self.splits = inputs, splits
        self.rows = max(len(train) for train, _ in splits)
        self.sampled = self.rows < inputs.training_rows
        self.bar: Any = None
        self.candidates: list[Candidate] = []
        self.outcomes: list[list[Outcome]] = []  # by candidate, then by fold
        self.scales: dict[Hashable, Scales] = {}  # by preprocessing, where the rows are numbers
        self._kept: dict[Hashable, list[Fold]] = {}

        backend, configured = get_active_backend()
        self._n_jobs = configured if inputs.n_jobs is None else inputs.n_jobs
        self._workers = _worker_count(backend, self._n_jobs)
        own = getattr(find_machine(inputs.estimator)[1], "n_jobs", None)
        threads = thread_count(own if self._n_jobs is None else self._n_jobs)
        self._scheduler = FitScheduler(inputs, threads, self._note)

    def run(self, grid: list[Params]) -> range:
        """Return the new candidates' numbers."""
        numbers = range(len(self.candidates), len(self.candidates) + len(grid))
        for number, params in zip(numbers, grid, strict=True):
            self.candidates.append(Candidate.of(number, self.inputs.estimator, params))
            self.outcomes.append([Outcome(number, fold) for fold in range(len(self.splits))])
        if self.bar is not None:
            self.bar.total = numbers.stop * len(self.splits)
        evaluate = self._dispatch if self._workers else self._scheduler.evaluate
        new = self.candidates[numbers.start :]
        for alike in grouped(new, lambda candidate: candidate.preprocessing_key).values():
            for folds, batch in self._batches(alike):
                evaluate(folds, batch)
        return numbers

    def scores(self, number: int) -> Floats:
        """By fold. Of several metrics, that which `refit` names, or else the first."""

        def deciding(outcome: Outcome) -> Any:
            scores, refit = outcome.test_scores, self.inputs.refit
            if isinstance(scores, dict):
                return scores[refit if refit in scores else next(iter(scores))]
            return self.inputs.error_score if outcome.error else scores

        return np.array([deciding(outcome) for outcome in self.outcomes[number]], float)

    def keep_folds(self, candidate: Candidate) -> list[Fold]:
        """All the folds under a candidate's preprocessing, which are held until another's are."""
        key = candidate.preprocessing_key
        if key not in self._kept:
            self._kept.clear()
            self._kept[key] = self._prepare(candidate, slice(None))
        return self._kept[key]

    def _batches(self, alike: list[Candidate]) -> Iterator[tuple[list[Fold], list[Candidate]]]:
        """Which folds and candidates to take together, of those with the same preprocessing."""
        if self.inputs.deadline < math.inf:  # the quickest first, so that some get finished
            alike.sort(key=lambda candidate: candidate.effort)
            for size in (2**doubling for doubling in range(len(alike).bit_length())):
                if not self.inputs.out_of_time():
                    yield self.keep_folds(alike[0]), alike[size - 1 : 2 * size - 1]
        elif alike[0].preprocessing_key in self._kept:
            yield self.keep_folds(alike[0]), alike
        else:
            yield from zip(self._waves(alike[0]), repeat(alike))

    def _waves(self, candidate: Candidate) -> Iterator[list[Fold]]:
        """The folds under a candidate's preprocessing; of transformed ones, a few at a time."""
        count, resources = len(self.splits), self._scheduler.resources
        few = isinstance(candidate.estimator, Pipeline) and not self._workers
        first, size = 0, resources.threads if few else count
        while first < count:
            yield (folds := self._prepare(candidate, slice(first, first + size)))
            room = int(WAVE_FRACTION * resources.auto_cache) // max(map(Fold.__sizeof__, folds))
            first, size = first + size, max(resources.threads, room)
            folds.clear()

    def _prepare(self, candidate: Candidate, some: slice) -> list[Fold]:
        numbers = range(len(self.splits))[some]
        folds = [
            Fold(at, *self.splits[at], candidate.estimator, candidate.pairwise) for at in numbers
        ]
        if isinstance(candidate.estimator, Pipeline) and self._workers:
            folds = self._on_workers(delayed(Fold.transform)(fold, self.inputs) for fold in folds)
        elif isinstance(candidate.estimator, Pipeline):
            threads = self._scheduler.resources.threads
            self._scheduler.for_each(lambda fold: fold.transform(self.inputs), folds, threads)
        kernel, key = getattr(candidate.machine, "kernel", "linear"), candidate.preprocessing_key
        for fold in [] if kernel == "precomputed" or callable(kernel) else folds:
            if key not in self.scales and fold.error is None:
                with suppress(TypeError, ValueError):  # the fits will say what is wrong
                    rows = rows_inside(candidate.step, fold.training(self.inputs))
                    self.scales[key] = measure(rows)
        return folds

    def _dispatch(self, folds: list[Fold], candidates: list[Candidate]) -> None:
        # Two tasks a worker even out the load; more would repeat the work that fits can share.
        parts = min(-(-2 * self._workers // len(folds)), len(candidates))
        ordered = list(chain(*grouped(candidates, lambda candidate: candidate.path_key).values()))
        tasks = [
            delayed(_evaluate_on_worker)(self.inputs, fold, ordered[part])
            for fold in folds
            for part in gen_even_slices(len(ordered), parts)
        ]
        for outcome in chain(*self._on_workers(tasks)):
            self._note(outcome)

    def _on_workers(self, tasks: Iterable[Any]) -> list[Any]:
        return list(Parallel(self._n_jobs, batch_size=1)(tasks))

    def _note(self, outcome: Outcome) -> None:
        self.outcomes[outcome.candidate][outcome.fold] = outcome
        if self.bar is not None:
            with self.bar.get_lock():
                self.bar.update()


def _worker_count(backend: Any, n_jobs: int | None) -> int:
    """The slots of a backend that the caller chose, such as Dask's; 0 to use threads here."""
    chosen = get_active_backend(prefer="threads")[0] is backend
    if not chosen or getattr(backend, "supports_sharedmem", False):
        return 0
    workers = int(joblib.effective_n_jobs(backend.default_n_jobs if n_jobs is None else n_jobs))
    return workers if workers > 1 else 0


def _evaluate_on_worker(inputs: SearchInputs, fold: Fold, some: list[Candidate]) -> list[Outcome]:
    """On one thread, as the backend runs a task in each of a worker's slots."""
    outcomes: list[Outcome] = []
    FitScheduler(inputs, 1, outcomes.append).evaluate([fold], some)
    return outcomes
