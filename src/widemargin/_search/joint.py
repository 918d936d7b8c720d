"""Fits a candidate to many folds at once, on rows that are checked once, and builds no estimator.

It is a short cut, and takes only what it can give GridSearchCV's scores for. A fold that it leaves
without an outcome, for whatever reason, is then fitted as usual, which reports any fault.
"""

import time
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import gen_even_slices

from widemargin import _core
from widemargin._common import pairs
from widemargin._common.context import Context
from widemargin._common.report import finite_scores, stopped_short
from widemargin._common.rows import row_count
from widemargin._common.task import Examples, class_totals
from widemargin._common.types import Ints
from widemargin._estimators.base import MACHINES, settings_of, wants_probabilities
from widemargin._estimators.kernel_base import KernelMachine
from widemargin._estimators.sklearn_compat import check_parameters
from widemargin._estimators.targets import class_weights
from widemargin._search.candidates import Candidate, grouped
from widemargin._search.fold_solvers import (
    Plan,
    Solved,
    kernel_folds,
    linear_folds,
    responses,
    transformed_folds,
)
from widemargin._search.folds import MANY_FOLDS, Fold, Rows, SearchInputs, nearly_whole
from widemargin._search.metrics import Metrics, metrics_of, score_all
from widemargin._search.scales import class_indices
from widemargin._search.trial import Job, Outcome, Resources, Work, skips_transformers

FEW_ROWS = 1000  # up to which Python takes about as long over a fit as the core does
MOST_VALUES = 1 << 22  # decision values that are held at once


class JointFits:
    def __init__(self, inputs: SearchInputs, folds: list[Fold], threads: int) -> None:
        self.inputs, self.threads, self.rows = inputs, threads, row_count(inputs.X)
        self.folds = folds
        self.warm = nearly_whole(folds, self.rows)
        self.transformed = all(skips_transformers(inputs, fold) for fold in folds)
        bare = not isinstance(folds[0].estimator, Pipeline)
        weighted_at_most = inputs.fit_params.keys() <= {"sample_weight"}
        asks_more = inputs.train_scores or get_config()["enable_metadata_routing"]
        self.possible = (self.transformed or (bare and weighted_at_most)) and not asks_more
        self._left_out: dict[Fold, Ints] = {}

    def work_for(self, jobs: list[Job]) -> list[Work]:
        """What takes on some of the jobs, which have the same block or none."""
        block = jobs[0].block if jobs else None
        small = self.rows <= FEW_ROWS
        pays = small and not block if self.transformed else small or self.warm or block
        if not (jobs and self.possible and pays):
            return []
        classes = class_indices(self.folds[0].estimator, self.inputs.y).max() + 1
        if pairs.pair_count(classes) * sum(len(fold.test) for fold in self.folds) > MOST_VALUES:
            return []
        fits = [(candidate, job.fold) for job in jobs for candidate in job.path]
        work: list[Work] = []
        for alike in grouped(fits, lambda fit: fit[0].number).values():
            candidate, folds = alike[0][0], [fold for _, fold in alike]
            metrics = metrics_of(self.inputs, candidate.step) if _suits(candidate.step) else None
            parts = min(self.threads, max(len(folds) // MANY_FOLDS, 1))
            for part in gen_even_slices(len(folds), parts) if metrics else ():
                work.append(partial(self._run, candidate, folds[part], block, metrics))
        return work

    def _run(self, *arguments: Any) -> list[Outcome]:
        with suppress(Exception):
            return self._fit_and_score(*arguments)
        return []

    def _fit_and_score(
        self,
        candidate: Candidate,
        folds: list[Fold],
        block: _core.KernelBlock | None,
        metrics: Metrics,
        resources: Resources,
    ) -> list[Outcome]:
        started, machine = time.perf_counter(), resources.allot(candidate.step)
        context = Context.start(machine.n_jobs)
        solved: Solved | None
        if self.transformed:
            folds, solved = transformed_folds(machine, folds)
        else:
            folds, solved = self._solve(machine, folds, block, context)
        if solved is None:
            return []
        fitted, (values, reports, support, classes) = time.perf_counter(), solved
        respond = partial(responses, machine, classes, finite_scores(values), context)
        scores = score_all(metrics, self.inputs, [fold.test for fold in folds], respond)
        fit_time, score_time = np.diff([started, fitted, time.perf_counter()]) / len(folds)
        steps = (reports["steps"].max(axis=1) * isinstance(machine, KernelMachine)).tolist()
        return [
            Outcome(
                candidate.number,
                folds[at].number,
                fit_time + folds[at].seconds,
                score_time,
                scores[at],
                steps_a_row=steps[at] / len(folds[at].train),
                support=int(support[at]),
                shared=block is not None,
            )
            for at in np.flatnonzero(~stopped_short(reports).any(axis=1)).tolist()
        ]

    def _solve(
        self, machine: Any, folds: list[Fold], block: _core.KernelBlock | None, context: Context
    ) -> tuple[list[Fold], Solved | None]:
        check_parameters(machine)
        examples = Rows(self.inputs.X, self.inputs.y, self.inputs.fit_params).checked_for(machine)
        settings = settings_of(machine, context)
        folds, plan = self._plan(machine, examples, folds)
        if not isinstance(machine, KernelMachine):
            return folds, linear_folds(settings, examples, plan, context)
        return folds, kernel_folds(settings, examples, plan, block, context)

    def _plan(self, machine: Any, examples: Examples, folds: list[Fold]) -> tuple[list[Fold], Plan]:
        """For those folds that repeat no row, and have all the classes."""
        for fold in folds:
            if fold not in self._left_out:
                counts = np.bincount(fold.train, minlength=self.rows)
                self._left_out[fold] = np.flatnonzero(counts == 0)
        folds = [
            fold
            for fold in folds
            if len(fold.train) + len(self._left_out[fold]) == self.rows and len(fold.test) > 0
        ]
        for task in examples.tasks if examples.classes else ():
            labels = np.where(task.row_weights() > 0, task.labels, task.classes)
            folds = _with_every_class(
                folds, [self._left_out[f] for f in folds], labels, task.classes
            )
        factors = None
        if examples.classes and machine.class_weight == "balanced":
            (task,), names = examples.tasks, examples.classes.labels
            totals = (
                class_totals(task.labels[f.train], task.weights[f.train], len(names)) for f in folds
            )
            factors = np.array([class_weights("balanced", names, each) for each in totals])
        left_out, tests = [self._left_out[f] for f in folds], [f.test for f in folds]
        return folds, Plan(left_out, tests, factors, self.warm)


def _suits(step: Any) -> bool:
    """Whether its predictions are those of the exact optimum, however that is reached."""
    return (
        type(step) in MACHINES.values()
        and not (wants_probabilities(step) or getattr(step, "break_ties", False))
        and getattr(step, "max_support", None) is None
        and step.max_time is None
        and not callable(getattr(step, "kernel", None))  # whose values may depend on other rows
    )


def _with_every_class(
    folds: list[Fold], left_out: list[Ints], labels: Ints, classes: int
) -> list[Fold]:
    """`labels` is `classes` itself for a row without weight."""
    owners = np.repeat(np.arange(len(folds)), [len(rows) for rows in left_out])
    lost = np.zeros((len(folds), classes + 1), np.intp)
    np.add.at(lost, (owners, labels[np.concatenate(left_out)]), 1)
    whole = (lost < np.bincount(labels, minlength=classes + 1))[:, :classes].all(axis=1)
    return [folds[at] for at in np.flatnonzero(whole)]
