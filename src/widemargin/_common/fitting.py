"""The steps of every fit, whatever the family and wherever the rows lie."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, TypeVar

from widemargin._common.calibration import FOLDS, Calibration
from widemargin._common.context import Context
from widemargin._common.progress import watching
from widemargin._common.report import Reports, shortfalls, stopped_short
from widemargin._common.task import Classes
from widemargin._common.types import Seed

S = TypeVar("S")  # a family's settings
F = TypeVar("F", bound=Any)  # and its record of a fit


class Trainer(ABC, Generic[S, F]):
    """Settings, checked rows, and a way to solve on them. A subclass knows where the rows lie."""

    target_limit: float
    values: str  # the name of what the reports' kernel_scale is the size of
    # What `pose` sets: tol, the name of what it bounds, and the number of problems.
    tol: float
    measure: str
    count: int
    unit = "problem"  # what one is called

    def __init__(
        self,
        settings: S,
        shape: tuple[int, ...],
        classes: Classes | None,
        outputs: int,
        largest_target: float,
    ) -> None:
        if largest_target > (limit := self.target_limit):
            raise ValueError(f"y exceeds {limit:g}, too large a scale; scale the targets.")
        self.settings, self.shape, self.classes, self.outputs = settings, shape, classes, outputs
        self.pose()

    @abstractmethod
    def pose(self) -> None:
        """Work out the problems, and refuse those that cannot be solved."""

    @abstractmethod
    def train(self, previous: F | None, context: Context) -> F:
        """Start from `previous`, if it is of any use. Raise if the solution is no model at all."""

    def time_hint(self, fitted: F) -> str:
        """What else to try, if max_time stopped this fit."""
        return ""

    def calibrate(self, fitted: F, seed: Seed, context: Context) -> tuple[Calibration, Reports]:
        """Fit sigmoids to the scores of held-out rows. Also return the folds' reports."""
        raise ValueError("probability=True needs the training rows in memory.")


def fit(
    trainer: Trainer[Any, F],
    context: Context,
    title: str,
    *,
    previous: F | None = None,
    probability: bool = False,
    seed: Seed = None,
    verbose: bool | int = False,
) -> tuple[F, list[str]]:
    """The record of the fit, and a message for each way in which it fell short of ``tol``."""

    def watched(subject: str, repeats: int) -> AbstractContextManager[Context]:
        if not verbose:
            return nullcontext(context)
        count = repeats * trainer.count
        return watching(context, subject, count, trainer.unit, trainer.measure, trainer.tol)

    with watched(title, 1) as shown:
        fitted = trainer.train(previous, shown)
    hint = trainer.time_hint(fitted)
    messages = shortfalls(fitted.reports, title, trainer.tol, trainer.values, hint)
    if not probability:
        return fitted, messages

    # Folds keep no checkpoint, so a resumed fit with nothing else to do runs them past max_time.
    unfinished = previous and previous.calibration and not previous.calibration.converged
    if unfinished and not (fitted.reports["steps"].any() or messages):
        context = context._replace(deadline=Context.start(None).deadline)
    title = f"{title}'s calibration"
    with watched(title, FOLDS) as shown:
        calibration, reports = trainer.calibrate(fitted, seed, shown)
    calibration = calibration._replace(converged=not stopped_short(reports).any())
    messages += shortfalls(reports, title, trainer.tol, trainer.values)
    return fitted._replace(calibration=calibration), messages
