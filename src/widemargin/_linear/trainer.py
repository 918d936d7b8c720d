"""What every way to train a linear machine shares: the warm start, the refusals, the record."""

from abc import ABC, abstractmethod

import numpy as np

from widemargin._common.calibration import Calibration
from widemargin._common.context import Context
from widemargin._common.report import (
    NotSeparableError,
    Reports,
    first_unbounded,
    refuse_overflow,
)
from widemargin._common.sparse import dense
from widemargin._common.task import Classes, refuse_large_targets
from widemargin._common.types import Ints, Seed
from widemargin._linear.classes import LinearSolution
from widemargin._linear.model import LinearFit, LinearModel
from widemargin._linear.settings import LARGEST_VALUE, LinearSettings


class LinearTrainer(ABC):
    """A subclass knows where the rows lie, and solves on them."""

    measure = "gap"
    values = "rows' squared lengths"

    def __init__(
        self,
        settings: LinearSettings,
        shape: tuple[int, ...],
        classes: Classes | None,
        outputs: int,
        largest_target: float,
    ) -> None:
        refuse_large_targets(largest_target, LARGEST_VALUE)
        self.settings, self.shape, self.classes = settings, shape, classes
        many = classes is not None and len(classes.labels) > 2
        self.functions = len(classes.labels) if classes and many else outputs
        self.by_pairs = settings.crammer_singer and many

    @abstractmethod
    def absent_classes(self) -> Ints:
        """The functions whose class has no weight."""

    @abstractmethod
    def solve(self, start: LinearModel | None, context: Context) -> LinearSolution:
        """`start` has a row for each function, and need not be any good."""

    def calibrate(
        self, fitted: LinearFit, seed: Seed, context: Context
    ) -> tuple[Calibration, Reports]:
        raise ValueError("probability=True needs the training rows in memory.")

    @property
    def tol(self) -> float:
        return self.settings.options.tol

    def time_hint(self, fitted: LinearFit) -> str:
        return ""

    def count_problems(self) -> tuple[int, str]:
        return 1 if self.by_pairs else self.functions, "problem"

    def train(self, previous: LinearFit | None, context: Context) -> LinearFit:
        objective = self.settings.objective
        start = None if previous is None else self._warm_start(previous)
        (coef, intercept, multipliers), reports = self.solve(start, context)
        self._refuse_inseparable(reports)
        refuse_overflow(coef, intercept)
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
