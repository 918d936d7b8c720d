"""Scores candidates on every fold, on this computer's threads or on joblib's workers."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import joblib
from joblib.parallel import get_active_backend
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils import gen_batches, gen_even_slices

from widemargin._common.context import thread_count
from widemargin._common.types import Ints
from widemargin._search.candidates import Candidate, Params, final_step, grouped
from widemargin._search.crew import Crew
from widemargin._search.folds import Fold, Study, transform
from widemargin._search.scales import Scales, measure
from widemargin._search.trial import Outcome


class Evaluation:
    """Everything tried so far. `keep_folds` holds transformed rows for the next call of `run`."""

    def __init__(
        self,
        estimator: Any,
        study: Study,
        splits: list[tuple[Ints, Ints]],
        n_jobs: int | None,
        bar: Any,
        *,
        keep_folds: bool,
    ) -> None:
        self.estimator, self.study, self.splits, self.bar = estimator, study, splits, bar
        self.params: list[Params] = []
        self.candidates: list[Candidate] = []
        self.outcomes: list[list[Outcome]] = []  # by candidate, then by fold
        self.scales: dict[Hashable, Scales] = {}  # by setting, where the rows are numbers
        self._kept: dict[Hashable, list[Fold]] | None = {} if keep_folds else None

        backend, configured = get_active_backend()
        self._n_jobs = configured if n_jobs is None else n_jobs
        self._workers = _worker_count(backend, self._n_jobs)
        own = getattr(final_step(estimator)[1], "n_jobs", None)
        self._crew = Crew(thread_count(own if self._n_jobs is None else self._n_jobs), self._count)

    def run(self, grid: list[Params]) -> list[list[Outcome]]:
        first = len(self.params)
        fresh = [Candidate.of(first + at, self.estimator, params) for at, params in enumerate(grid)]
        if self.bar is not None:
            self.bar.total = (first + len(grid)) * len(self.splits)
        outcomes: list[Outcome] = []
        for alike in grouped(fresh, lambda candidate: candidate.setting).values():
            for folds in self.waves(alike[0]):
                outcomes += self._evaluate(folds, alike)
        outcomes.sort(key=lambda outcome: (outcome.candidate, outcome.fold))
        self.params += grid
        self.candidates += fresh
        self.outcomes += grouped(outcomes, lambda outcome: outcome.candidate).values()
        return self.outcomes[first:]

    def waves(self, candidate: Candidate) -> Iterator[list[Fold]]:
        """The folds under a candidate's setting; of transformed ones, only a few at a time."""
        if self._kept is not None and candidate.setting in self._kept:
            yield self._kept[candidate.setting]
            return
        folds = [Fold(at, *split, candidate.estimator) for at, split in enumerate(self.splits)]
        transforms = isinstance(candidate.estimator, Pipeline)
        in_waves = transforms and self._kept is None and not self._workers
        for some in gen_batches(len(folds), self._crew.threads if in_waves else len(folds)):
            wave = self._map(transform, folds[some]) if transforms else folds[some]
            self._measure(candidate, wave)
            if self._kept is not None:
                self._kept[candidate.setting] = wave
            yield wave

    def _count(self, fits: int) -> None:
        if self.bar is not None:
            with self.bar.get_lock():
                self.bar.update(fits)

    def _measure(self, candidate: Candidate, folds: list[Fold]) -> None:
        kernel = getattr(candidate.machine, "kernel", "linear")
        if candidate.setting in self.scales or kernel == "precomputed" or callable(kernel):
            return
        for fold in (fold for fold in folds if fold.error is None):
            with suppress(TypeError, ValueError):  # the fits will say what is wrong with the rows
                self.scales[candidate.setting] = measure(fold.training(self.study))
                return

    def _map(self, function: Callable[[Study, Fold], Fold], folds: list[Fold]) -> list[Fold]:
        if not self._workers:
            return self._crew.map(partial(function, self.study), folds)
        return self._dispatch([joblib.delayed(function)(self.study, fold) for fold in folds])

    def _evaluate(self, folds: list[Fold], candidates: list[Candidate]) -> list[Outcome]:
        if not self._workers:
            return self._crew.evaluate(self.study, folds, candidates)
        # Two tasks a worker even out the load; more would repeat the work that fits can share.
        parts = min(-(-2 * self._workers // len(folds)), len(candidates))
        by_path = grouped(candidates, lambda candidate: candidate.path)
        ordered = [candidate for path in by_path.values() for candidate in path]
        tasks = [
            joblib.delayed(_evaluate_on_worker)(self.study, fold, ordered[part])
            for fold in folds
            for part in gen_even_slices(len(ordered), parts)
        ]
        outcomes = [outcome for some in self._dispatch(tasks) for outcome in some]
        self._count(len(outcomes))
        return outcomes

    def _dispatch(self, tasks: list[Any]) -> list[Any]:
        return list(joblib.Parallel(self._n_jobs, batch_size=1)(tasks))


def _worker_count(backend: Any, n_jobs: int | None) -> int:
    """The slots of a backend that the caller chose, such as Dask's; 0 to use threads here."""
    if get_active_backend(prefer="threads")[0] is not backend:
        return 0
    if getattr(backend, "supports_sharedmem", False):
        return 0
    workers = int(joblib.effective_n_jobs(backend.default_n_jobs if n_jobs is None else n_jobs))
    return workers if workers > 1 else 0


def _evaluate_on_worker(study: Study, fold: Fold, candidates: list[Candidate]) -> list[Outcome]:
    """On one thread, as the backend runs a task in each of a worker's slots."""
    with config_context(**study.config):
        return Crew(1).evaluate(study, [fold], candidates)
