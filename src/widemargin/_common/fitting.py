"""The steps of every fit, whatever the family and wherever the rows lie."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol, Self, TypeVar

from widemargin._common.calibration import FOLDS, Calibration
from widemargin._common.context import Context
from widemargin._common.progress import watching
from widemargin._common.report import Reports, shortfalls, stopped_short
from widemargin._common.types import Seed


class Fitted(Protocol):
    """A family's record of a fit."""

    @property
    def reports(self) -> Any: ...

    @property
    def calibration(self) -> Calibration | None: ...

    def _replace(self, *, calibration: Calibration) -> Self: ...


F = TypeVar("F", bound=Fitted)


class Trainer(Protocol[F]):
    """A machine's settings, its checked rows, and a way to solve on them."""

    measure: str  # the name of what tol bounds
    values: str  # and of what the reports' kernel_scale is the size of

    @property
    def tol(self) -> float: ...

    def count_problems(self) -> tuple[int, str]:
        """How many there are, and what one is called."""

    def train(self, previous: F | None, context: Context) -> F:
        """Start from `previous`, if it is of any use. Raise if the solution is no model at all."""

    def time_hint(self, fitted: F) -> str:
        """What else to try, if max_time stopped this fit."""

    def calibrate(self, fitted: F, seed: Seed, context: Context) -> tuple[Calibration, Reports]:
        """Fit sigmoids to the scores of held-out rows. Also return the folds' reports."""


def fit(
    trainer: Trainer[F],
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
        count, unit = trainer.count_problems()
        return watching(context, subject, repeats * count, unit, trainer.measure, trainer.tol)

    with watched(title, 1) as shown:
        fitted = trainer.train(previous, shown)
    messages = shortfalls(
        fitted.reports, title, trainer.tol, trainer.values, trainer.time_hint(fitted)
    )
    if not probability:
        return fitted, messages

    # Folds keep no checkpoint. If they are all that a resumed fit has left, they get their time.
    unfinished = previous and previous.calibration and not previous.calibration.converged
    if unfinished and not (fitted.reports["steps"].any() or messages):
        context = context._replace(deadline=Context.start(None).deadline)
    title = f"{title}'s calibration"
    with watched(title, FOLDS) as shown:
        calibration, reports = trainer.calibrate(fitted, seed, shown)
    calibration = calibration._replace(converged=not stopped_short(reports).any())
    messages += shortfalls(reports, title, trainer.tol, trainer.values)
    return fitted._replace(calibration=calibration), messages
