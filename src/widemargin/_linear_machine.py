"""What the two linear machines share."""

from abc import abstractmethod
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.utils._param_validation import Interval, StrOptions

from widemargin._base import LARGEST_COUNT, BaseMachine, refuse_overflow
from widemargin._config import Run
from widemargin._linear_training import (
    LinearModel,
    LinearOptions,
    LinearSolution,
    LinearTrainer,
    Objective,
    decide,
    relative_gaps,
)
from widemargin._progress import progress_bar
from widemargin._report import STATUSES, RawReports, Report, shortfalls
from widemargin._sparse import public_csr
from widemargin._task import Task
from widemargin._types import Data, Floats, Matrix, Seed
from widemargin._validation import check_matrix

# As for the values of X, whose squares the solvers sum.
LARGEST_VALUE = 1e60
OBJECTIVES = ("primal_objective", "dual_objective", "duality_gap")
REPORT = np.dtype(
    [("status", "U9"), *((name, "f8") for name in ("relative_gap", *OBJECTIVES)), ("steps", "i8")]
)

# Why a fit stopped short, and what to try. {scale} is the largest squared length of a row.
ADVICE = {
    "max_iter": "it reached max_iter. Raise max_iter, scale the features, or lower C",
    "max_time": "it reached max_time. Raise max_time, or fit again with warm_start=True",
    "stalled": (
        "progress stalled, as the problem is ill-conditioned (rows' squared lengths reach "
        "{scale:.1g}). Scale the features, lower C, or raise tol"
    ),
    "imprecise": (
        "rounding in float64 exceeds tol at this scale (rows' squared lengths reach {scale:.1g}). "
        "Scale the features and targets, lower C or the weights, or raise tol"
    ),
}


def linear_report(reports: RawReports) -> Report:
    columns = (reports[name] for name in (*OBJECTIVES, "steps"))
    statuses = np.array(STATUSES)[reports["status"]]
    report: Report = np.rec.fromarrays([statuses, relative_gaps(reports), *columns], dtype=REPORT)
    return report


class LinearMachine(BaseMachine):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseMachine._parameter_constraints,
        "dual": ["boolean", StrOptions({"auto"})],
        "fit_intercept": ["boolean"],
        "intercept_scaling": [Interval(Real, 0, LARGEST_VALUE, closed="right")],
        "penalize_intercept": ["boolean"],
        "random_state": ["random_state"],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
    }
    _method = "automatic"  # tests override it

    C: float
    dual: bool | str
    fit_intercept: bool
    intercept_scaling: float
    penalize_intercept: bool
    random_state: Seed
    max_iter: int
    coef_: Matrix
    intercept_: Any
    # Kept under warm_start=True alone: the last fit's dual multipliers, and its C.
    _dual: tuple[Matrix, float] | None = None

    @abstractmethod
    def _objective(self) -> Objective: ...

    def _shared_objective(self) -> Objective:
        return Objective(
            float(self.C),
            intercept_scaling=float(self.intercept_scaling) if self.fit_intercept else 0.0,
            free_intercept=not self.penalize_intercept or bool(np.isinf(self.C)),
        )

    def _options(self) -> LinearOptions:
        steps = min(int(self.max_iter), LARGEST_COUNT)
        return LinearOptions(float(self.tol), steps, self._method, bool(self.warm_start))

    def _train(self, trainer: LinearTrainer, task: Task, run: Run) -> tuple[LinearModel, list[str]]:
        """Solve the task and adopt the model; return it, and the warnings."""
        name = type(self).__name__
        outputs = task.classes if task.classes > 2 else 1
        problems = 1 if trainer.crammer_singer else outputs
        start = self._warm_start(outputs, *trainer.X.shape)
        with progress_bar(
            run, self.verbose, name, problems, self.tol, unit="problem", measure="gap"
        ) as watched:
            solution = trainer.train(task, watched, start)
        self._refuse_failure(solution)
        self._adopt(solution.model, linear_report(solution.reports))
        return solution.model, shortfalls(solution.reports, name, self.tol, ADVICE)

    def _warm_start(self, outputs: int, rows: int, columns: int) -> LinearModel | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        coef = np.atleast_2d(self.coef_.toarray() if sp.issparse(self.coef_) else self.coef_)
        if coef.shape != (outputs, columns):
            return None
        start = LinearModel(coef, np.zeros(outputs) + self.intercept_)
        if self._dual is None or self._dual[0].shape != (outputs, rows):
            return start
        multipliers, C = self._dual
        factor = self.C / C if np.isfinite([self.C, C]).all() else 1.0
        return start._replace(multipliers=multipliers * factor)

    def _refuse_failure(self, solution: LinearSolution) -> None:
        """Raise if the solution is no model at all."""
        refuse_overflow(solution.model.coef, solution.model.intercept)

    def _adopt(self, model: LinearModel, report: Report) -> None:
        """Set the fitted attributes that follow from the model."""
        self.coef_ = model.coef
        self.intercept_ = model.intercept if self.fit_intercept else 0.0
        self.report_ = report
        self.n_iter_ = int(report["steps"].max())
        self._dual = None if model.multipliers is None else (model.multipliers, float(self.C))

    def _decide(self, X: Data) -> Floats:
        self._check_fitted()
        # A model that was set by hand has no width on record; the product checks that of coef_.
        fitted = hasattr(self, "n_features_in_")
        X = check_matrix(self if fitted else clone(self), X, reset=not fitted)
        return decide(X, self.coef_, self.intercept_, Run.start(self.n_jobs))

    def sparsify(self) -> Self:
        """Store ``coef_`` as a sparse matrix, which saves memory when most of it is zero.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._check_fitted()
        if not sp.issparse(self.coef_):
            self.coef_ = public_csr(np.atleast_2d(self.coef_))
        return self

    def densify(self) -> Self:
        """Store ``coef_`` as an array again.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._check_fitted()
        if sp.issparse(self.coef_):
            coef = self.coef_.toarray()
            self.coef_ = coef if hasattr(self, "classes_") else coef.ravel()
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in self.__dict__  # programs set it by hand, too

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
