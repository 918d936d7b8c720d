"""Fits and scores candidates on one fold."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from traceback import format_exc
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.metrics._scorer import _BaseScorer, _MultimetricScorer, _PassthroughScorer
from sklearn.model_selection._validation import _score
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import _check_method_params

from widemargin._common.context import Context
from widemargin._estimators.base import (
    BaseMachine,
    adopt,
    examples_for,
    fit_with,
    in_memory,
    record_of,
)
from widemargin._estimators.kernel_base import KernelMachine
from widemargin._kernel.settings import KernelSettings
from widemargin._search.candidates import Candidate, with_final_step
from widemargin._search.folds import Fold, Rows, Study, TransformedFold
from widemargin._search.gram import Gram, GramModel, GramTrainer


class Job(NamedTuple):
    fold: Fold
    path: list[Candidate]  # by rising C: each starts from the one before
    gram: Gram | None = None


class Lane(NamedTuple):
    """One job's share of the computer."""

    threads: int
    lanes: int
    on_progress: Callable[[int, float], None]


class Outcome(NamedTuple):
    candidate: int
    fold: int
    fit_time: float
    score_time: float = 0.0
    test_scores: Any = None  # a number, or a dict of them; None if the fit failed
    train_scores: Any = None
    error: str | None = None
    shortfalls: tuple[str, ...] = ()  # what the fit would have warned of
    steps_a_row: float = 0.0  # of the kernel solver
    shared: bool = False  # whether it used a shared matrix


def run_job(study: Study, job: Job, lane: Lane) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for candidate in job.path:
        if not outcomes or outcomes[-1].error is not None:
            machine = _within(lane, clone(candidate.machine), warm=len(job.path) > 1)
        else:
            machine.C = candidate.machine.C
        outcomes.append(_try(study, job, lane, candidate.number, machine))
    return outcomes


def _try(study: Study, job: Job, lane: Lane, number: int, machine: Any) -> Outcome:
    fold = job.fold
    if fold.error is not None:
        return Outcome(number, fold.number, fold.seconds, error=fold.error)
    started = time.perf_counter() - fold.seconds
    try:
        shortfalls = _fit(machine, fold.training(study), job.gram, lane)
    except Exception:
        if study.error_score == "raise":
            raise
        return Outcome(number, fold.number, time.perf_counter() - started, error=format_exc())
    fitted = time.perf_counter()
    with _looking_up(machine, job.gram):
        test_scores = _score_held_out(study, fold, machine)
    steps = machine.report_["steps"].max() if isinstance(machine, KernelMachine) else 0
    return Outcome(
        number,
        fold.number,
        fit_time=fitted - started,
        score_time=time.perf_counter() - fitted,
        test_scores=test_scores,
        train_scores=_score_training(study, fold, machine),
        shortfalls=tuple(shortfalls),
        steps_a_row=float(steps / len(fold.train)),
        shared=job.gram is not None,
    )


def is_plain(machine: Any) -> bool:
    """Whether it is one of ours, and no subclass does more in `fit`."""
    return isinstance(machine, BaseMachine) and type(machine).fit is BaseMachine.fit


def _within(lane: Lane, machine: Any, *, warm: bool) -> Any:
    if isinstance(machine, BaseMachine):
        machine.n_jobs, machine.verbose, machine.warm_start = lane.threads, False, warm
    if isinstance(machine, KernelMachine) and isinstance(machine.cache_size, int | float):
        machine.cache_size /= lane.lanes
    return machine


def _fit(machine: Any, rows: Rows, gram: Gram | None, lane: Lane) -> list[str]:
    """Return the warnings, as another thread or process cannot give them to the caller."""
    if not (is_plain(machine) and rows.params.keys() <= {"sample_weight"}):
        machine.fit(rows.X, rows.y, **rows.params)
        return []
    data = rows.X, rows.y, rows.params.get("sample_weight")

    def on_matrix(draft: Any, settings: KernelSettings, _: Context) -> GramTrainer:
        assert gram is not None
        return GramTrainer(settings, examples_for(draft, *data), gram)

    shortfalls: list[str] = []
    make_trainer = in_memory(*data) if gram is None else on_matrix
    fit_with(machine, make_trainer, on_progress=lane.on_progress, on_shortfall=shortfalls.append)
    return shortfalls


@contextmanager
def _looking_up(machine: Any, gram: Gram | None) -> Iterator[None]:
    """Only for a while: the matrix will be overwritten, and a scorer may keep the machine."""
    if gram is None or (fitted := record_of(machine)).model.kernel != gram.kernel:
        yield
        return
    adopt(machine, fitted._replace(model=GramModel.of(fitted.model, gram)))
    try:
        yield
    finally:
        adopt(machine, fitted)


def _score_held_out(study: Study, fold: Fold, machine: Any) -> Any:
    if isinstance(fold, TransformedFold) and _can_skip_transformers(study, fold):
        params = _check_method_params(study.X, study.score_params, fold.test)
        return _call_scorer(
            study, machine, Rows(fold.held_out, _safe_indexing(study.y, fold.test), params)
        )
    whole = with_final_step(fold.estimator, machine)
    return _call_scorer(study, whole, fold.rows(study, fold.test, study.score_params))


def _score_training(study: Study, fold: Fold, machine: Any) -> Any:
    if not study.train_scores:
        return None
    whole = with_final_step(fold.estimator, machine)
    return _call_scorer(study, whole, fold.rows(study, fold.train, study.score_params))


def _call_scorer(study: Study, estimator: Any, rows: Rows) -> Any:
    return _score(estimator, rows.X, rows.y, study.scorer, rows.params, study.error_score)


def _can_skip_transformers(study: Study, fold: TransformedFold) -> bool:
    """scikit-learn's own scorers only ask for predictions; any other may look at anything."""
    scorer = study.scorer
    scorers = scorer._scorers.values() if isinstance(scorer, _MultimetricScorer) else [scorer]
    return (
        fold.held_out is not None
        and type(fold.estimator) is Pipeline
        and not study.config["enable_metadata_routing"]
        and all(isinstance(each, _BaseScorer | _PassthroughScorer) for each in scorers)
    )
