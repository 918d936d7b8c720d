"""Runs fits side by side on one computer's threads, in the order that lets them share work."""

import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import config_context, get_config

from widemargin._common.context import cache_bytes, limited
from widemargin._common.devices import find_card
from widemargin._estimators.kernel_base import KernelMachine
from widemargin._search.candidates import Candidate, device_of, grouped, is_plain
from widemargin._search.folds import Fold, Rows, SearchInputs
from widemargin._search.joint import joint_work
from widemargin._search.sharing import share_blocks
from widemargin._search.trial import Block, Outcome, Resources, Work, run_path

# A wait without end could miss Ctrl-C, which may reach any thread.
WAIT_SECONDS = 0.1
# Each fit on a GPU has its own copy of X there. More fits than this only wait for one another.
DEVICE_BYTES_A_VALUE, DEVICE_WIDTH_UNIT, MOST_DEVICE_FITS = 12, 64, 4


class Abandoned(BaseException):
    """Ends a fit once the search has failed, been interrupted or run out of time."""


class FitScheduler:
    def __init__(self, inputs: SearchInputs, threads: int, note: Callable[[Outcome], Any]) -> None:
        self.inputs, self.note = inputs, note
        self.resources = Resources(threads, cache_bytes("auto", threads))
        self._done: set[tuple[int, int]] = set()  # candidates and folds
        self._errors: list[BaseException] = []

    def for_each(self, function: Callable[[Any], Any], items: Sequence[Any], most: int) -> None:
        """At `most` so many at once, while time lasts. No thread outlives the call."""
        config, turns, ended = get_config(), iter(items), threading.Semaphore(0)

        def work() -> None:
            try:
                with (
                    config_context(**config),
                    limited(on_progress=self._check),
                    suppress(Abandoned),
                ):
                    for item in turns:
                        self._check()
                        function(item)
            except BaseException as error:
                self._errors.append(error)
            ended.release()

        # joblib's pool does not join its threads, and concurrent.futures' fails once the main
        # thread has ended.
        others = [threading.Thread(target=work) for _ in range(min(most, len(items)) - 1)]
        # scikit-learn's checks save and restore the warning filters, and threads can mix those up.
        with warnings.catch_warnings():
            try:
                for thread in others:
                    thread.start()
                work()
                running = len(others) + 1
                while running:
                    running -= ended.acquire(timeout=WAIT_SECONDS)
            except BaseException as error:
                self._errors.append(error)
            for thread in filter(threading.Thread.is_alive, others):
                thread.join()
        if self._errors:
            raise self._errors[0]

    def evaluate(self, folds: list[Fold], candidates: list[Candidate]) -> None:
        """Every candidate on every fold, while time lasts. They have the folds' preprocessing."""
        transformed = any(fold.transformed for fold in folds)
        with limited(on_progress=self._check), suppress(Abandoned):
            for alike in [[fold] for fold in folds] if transformed else [folds]:
                share_blocks(self.inputs, alike, candidates, self.resources, self._run)
            self._run(folds, candidates, None)

    def _check(self, *_: Any) -> None:
        if self._errors or self.inputs.out_of_time():
            raise Abandoned

    def _run(self, folds: list[Fold], candidates: list[Candidate], block: Block) -> None:
        """Those that are still to do."""
        self._check()
        inputs, (threads, cache, _) = self.inputs, self.resources
        work: list[Work] = []
        for path in _paths(candidates, rows := folds[0].transformed or inputs.rows):
            left = [fold for fold in folds if (path[0].number, fold.number) not in self._done]
            joint = [part for c in path for part in joint_work(inputs, left, c, block, threads)]
            work += joint or [partial(run_path, inputs, fold, path, block) for fold in left]
        # Each fit in progress holds a copy of its rows. Large ones take turns, on all the threads.
        room = cache // max(inputs.__sizeof__(), folds[0].__sizeof__(), 1)
        for device in {str(device_of(each.machine)) for each in candidates} - {"cpu"}:
            with suppress(ValueError):  # each fit will say what is wrong
                room = min(room, _fits_on(device, *np.shape(rows.X)[:2]))
        count = max(min(threads, len(work), room), 1)

        def run(part: Work) -> None:
            for outcome in part(self.resources._replace(concurrent_fits=count)):
                self._done.add((outcome.candidate, outcome.fold))
                self.note(outcome)

        self.for_each(run, work, count)


def _fits_on(device: str, rows: int, columns: int = 1) -> int:
    """So many take half its memory."""
    each = DEVICE_BYTES_A_VALUE * rows * -(-columns // DEVICE_WIDTH_UNIT) * DEVICE_WIDTH_UNIT
    return min(find_card(device).memory // max(2 * each, 1), MOST_DEVICE_FITS)


def _paths(candidates: list[Candidate], rows: Rows) -> list[list[Candidate]]:
    """The slowest first, so that the threads end together.

    Warm starts along C pay for the linear machines on dense rows, and nowhere else.
    """

    def path(candidate: Candidate) -> Any:
        linear = is_plain(candidate.step) and not isinstance(candidate.step, KernelMachine)
        return candidate.path_key if linear and not sp.issparse(rows.X) else candidate.number

    by_effort = sorted(candidates, key=lambda candidate: candidate.effort)
    return sorted(grouped(by_effort, path).values(), key=lambda path: -path[-1].effort)
