"""Runs fits side by side on one computer's threads, in the order that lets them share work."""

import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any, TypeVar

import scipy.sparse as sp
from sklearn import get_config, set_config

from widemargin._common.context import cache_bytes, limited
from widemargin._estimators.kernel_base import KernelMachine
from widemargin._search.candidates import Candidate, grouped, is_plain
from widemargin._search.folds import Fold, SearchInputs, size_of
from widemargin._search.joint import JointFits
from widemargin._search.sharing import shared_jobs
from widemargin._search.trial import Job, Outcome, Resources, Work, run_job

T = TypeVar("T")
R = TypeVar("R")

# A wait without end could miss Ctrl-C, which may reach any thread.
WAIT_SECONDS = 0.1


class Abandoned(BaseException):
    """Ends a fit once the search has failed, been interrupted or run out of time."""


class FitScheduler:
    def __init__(
        self, inputs: SearchInputs, threads: int, on_fits: Callable[[int], Any] = lambda _: None
    ) -> None:
        self.inputs, self.threads, self.on_fits = inputs, threads, on_fits
        self.resources = Resources(threads, cache_bytes("auto", threads))
        self._ending = False

    def map(self, function: Callable[[T], R], items: Sequence[T], most: int = 0) -> list[R]:
        """At `most` so many at once. No thread outlives the call, however that ends."""
        count = min(most or self.threads, len(items))
        if count <= 1:
            return [function(item) for item in items]
        config, turns, ended = get_config(), enumerate(items), threading.Semaphore(0)
        results: list[Any] = [None] * len(items)
        errors: list[BaseException] = []

        def work() -> None:
            try:
                set_config(**config)
                for at, item in takewhile(lambda _: not self._ending, turns):
                    results[at] = function(item)
            except BaseException as error:
                errors.append(error)
                self._ending = True
            ended.release()

        # joblib's pool does not join its threads, and concurrent.futures' fails once the main
        # thread has ended.
        threads = [threading.Thread(target=work) for _ in range(count)]
        # scikit-learn's checks save and restore the warning filters, and threads can mix those up.
        with warnings.catch_warnings():
            try:
                for thread in threads:
                    thread.start()
                while count:
                    count -= ended.acquire(timeout=WAIT_SECONDS)
            finally:
                self._ending = True
                for thread in filter(threading.Thread.is_alive, threads):
                    thread.join()
        self._ending = False
        if errors:
            raise errors[0]
        return results

    def evaluate(self, folds: list[Fold], candidates: list[Candidate]) -> list[Outcome]:
        """Every candidate on every fold, while time lasts. They have the folds' preprocessing."""
        inputs, joint = self.inputs, JointFits(self.inputs, folds, self.threads)
        done: dict[tuple[int, int], Outcome] = {}  # by candidate and fold

        def is_left(job: Job) -> bool:
            return any((candidate.number, job.fold.number) not in done for candidate in job.path)

        def run(jobs: list[Job]) -> None:
            jobs.sort(key=lambda job: -job.path[-1].effort)  # so that the threads end together
            self._run(joint.work_for([*filter(is_left, jobs)]), folds[0], done)
            self._run(
                [partial(run_job, inputs, job) for job in jobs if is_left(job)], folds[0], done
            )

        with limited(on_progress=self._check), suppress(Abandoned):
            transformed = any(fold.transformed for fold in folds)
            for same_rows in [[fold] for fold in folds] if transformed else [folds]:
                for jobs in shared_jobs(inputs, same_rows, candidates, self.resources):
                    run(jobs)
            run([Job(fold, path) for path in self._paths(folds[0], candidates) for fold in folds])
        return list(done.values())

    def _check(self, *_: Any) -> None:
        if self._ending or self.inputs.out_of_time():
            raise Abandoned

    def _run(self, work: list[Work], fold: Fold, done: dict[tuple[int, int], Outcome]) -> None:
        # Each fit in progress holds a copy of its rows. Large ones take turns, on all the threads.
        room = self.resources.auto_cache // max(size_of(self.inputs.X), fold.__sizeof__(), 1)
        count = max(min(self.threads, len(work), room), 1)

        def run(part: Work) -> None:
            self._check()
            with limited(on_progress=self._check):
                for outcome in part(self.resources._replace(concurrent_fits=count)):
                    self.on_fits((outcome.candidate, outcome.fold) not in done)
                    done[outcome.candidate, outcome.fold] = outcome

        self.map(run, work, count)

    def _paths(self, fold: Fold, candidates: list[Candidate]) -> list[list[Candidate]]:
        """Warm starts along C pay for the linear machines on dense rows, and nowhere else."""
        dense = not sp.issparse((fold.transformed or self.inputs).X)

        def path(candidate: Candidate) -> Any:
            linear = is_plain(candidate.step) and not isinstance(candidate.step, KernelMachine)
            return candidate.path_key if linear and dense else candidate.number

        by_effort = sorted(candidates, key=lambda candidate: candidate.effort)
        return list(grouped(by_effort, path).values())
