"""What every way to train a linear machine shares: the warm start, the refusals, the record."""

from abc import abstractmethod

import numpy as np

from widemargin._common.context import Context
from widemargin._common.fitting import Trainer
from widemargin._common.report import NotSeparableError, Reports, first_unbounded, refuse_overflow
from widemargin._common.sparse import dense
from widemargin._common.types import Ints
from widemargin._linear.classes import LinearSolution
from widemargin._linear.model import LinearFit, LinearModel
from widemargin._linear.settings import LARGEST_VALUE, LinearSettings


class LinearTrainer(Trainer[LinearSettings, LinearFit]):
    target_limit = LARGEST_VALUE
    values = "rows' squared lengths"

    def pose(self) -> None:
        classes = len(self.classes.labels) if self.classes else 0
        self.functions = classes if classes > 2 else self.outputs
        self.by_pairs = self.settings.crammer_singer and classes > 2
        self.tol, self.measure = self.settings.options.tol, "gap"
        self.count = 1 if self.by_pairs else self.functions

    @abstractmethod
    def absent_classes(self) -> Ints:
        """The functions whose class has no weight."""

    @abstractmethod
    def solve(self, start: LinearModel | None, context: Context) -> LinearSolution:
        """`start` has a row for each function, and need not be any good."""

    def train(self, previous: LinearFit | None, context: Context) -> LinearFit:
        objective = self.settings.objective
        start = None if previous is None else self._warm_start(previous)
        (coef, intercept, multipliers), reports = self.solve(start, context)
        self._refuse_inseparable(reports)
        refuse_overflow(coef.ravel("K"), intercept)
        return LinearFit(
            coef[0] if self.classes is None and len(coef) == 1 else np.asfortranarray(coef),
            intercept if objective.intercept_scaling or intercept.any() else 0.0,
            self.classes,
            reports,
            by_pairs=self.by_pairs,
            absent=self.absent_classes(),
            dual=None if multipliers is None else (multipliers, objective.C),
        )

    def _refuse_inseparable(self, reports: Reports) -> None:
        if self.classes is None or not (unbounded := first_unbounded(reports)):
            return
        (problem, margin), labels = unbounded, self.classes.labels
        if self.by_pairs:
            subject = "The classes cannot be separated by linear functions"
        elif len(labels) == 2:
            where = f" of label {problem}" if self.classes.indicators else ""
            subject = f"Classes {labels[0]} and {labels[1]}{where} cannot be separated"
        else:
            subject = f"Class {labels[problem]} cannot be separated from the rest"
        raise NotSeparableError(
            f"{subject}: the margin is at most {margin:.2g}. Use a finite C, which allows for "
            "errors, or SVC with a nonlinear kernel."
        )

    def _warm_start(self, previous: LinearFit) -> LinearModel | None:
        rows, columns = self.shape
        coef = np.atleast_2d(dense(previous.coef))
        if coef.shape != (self.functions, columns):
            return None
        intercept = 0.0 if previous.intercept is None else previous.intercept
        start = LinearModel(coef, np.zeros(self.functions) + intercept)
        if previous.dual is None or previous.dual[0].shape != (self.functions, rows):
            return start
        (multipliers, old), new = previous.dual, self.settings.objective.C
        factor = new / old if np.isfinite([new, old]).all() else 1.0
        return start._replace(multipliers=multipliers * factor)
