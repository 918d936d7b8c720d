"""What the two linear machines share."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier

from widemargin._common.context import LARGEST_COUNT, Context
from widemargin._common.report import PublicReport, blank_reports, public_report, relative_gaps
from widemargin._common.sparse import is_sparse
from widemargin._common.types import Data, Floats, Matrix, Seed
from widemargin._estimators.base import BaseMachine
from widemargin._estimators.sklearn_compat import Interval, StrOptions
from widemargin._estimators.validation import check_matrix, public_csr
from widemargin._linear.local import LocalLinearTrainer
from widemargin._linear.model import LinearFit, decide
from widemargin._linear.settings import LARGEST_VALUE, LinearOptions, LinearSettings, Objective


class LinearMachine(
    BaseMachine,
    accepts={
        "dual": ["boolean", StrOptions({"auto"})],
        "fit_intercept": ["boolean"],
        "intercept_scaling": [Interval(Real, 0, LARGEST_VALUE, closed="right")],
        "penalize_intercept": ["boolean"],
        "random_state": ["random_state"],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
    },
):
    C: float
    dual: bool | str
    fit_intercept: bool
    intercept_scaling: float
    penalize_intercept: bool
    random_state: Seed
    max_iter: int
    _trainer = LocalLinearTrainer
    _blank = LinearFit()

    def _settings_for(self, *, crammer_singer: bool = False, **loss: Any) -> LinearSettings:
        objective = Objective(
            float(self.C),
            intercept_scaling=float(self.intercept_scaling) if self.fit_intercept else 0.0,
            free_intercept=not self.penalize_intercept or bool(np.inf == self.C),
            **loss,
        )
        steps = min(int(self.max_iter), LARGEST_COUNT)
        options = LinearOptions(float(self.tol), steps, multipliers=bool(self.warm_start))
        return LinearSettings(objective, options, crammer_singer)

    def _check_training_rows(self, X: Data) -> Matrix:
        return check_matrix(self, X, reset=True)

    def _decide(self, X: Data) -> Floats:
        """Rows by functions."""
        coef = self._record().coef
        # A model that was set by hand has no width on record; the product checks that of coef_.
        measured = hasattr(self, "n_features_in_")
        checked = self if measured else clone(self)
        rows = check_matrix(checked, X, reset=not measured, finite=False)
        try:
            return decide(rows, coef, self.intercept_, Context.start(self.n_jobs))
        except ValueError as error:
            fault = error
        check_matrix(checked, X, reset=False)  # names the cause, if it lies in X
        raise fault

    # The fitted attributes, which docs.py describes. Programs set these by hand, too.

    def _field(self, name: str, attribute: str) -> Any:
        value = getattr(self._fitted or self._record(), name)
        if value is None:
            raise AttributeError(f"{attribute} has not been set")
        return value

    def _set_fields(self, **fields: Any) -> None:
        self._fitted = (self._fitted or self._blank)._replace(**fields)

    @property
    def coef_(self) -> Matrix:
        return self._field("coef", "coef_")

    @coef_.setter
    def coef_(self, coef: Any) -> None:
        coef = coef if is_sparse(coef) else np.asarray(coef, np.float64)
        if coef.ndim not in (1, 2):
            raise ValueError(f"coef_ must be a vector or a matrix, but has shape {coef.shape}.")
        self._set_fields(coef=coef)

    @property
    def intercept_(self) -> Any:
        return self._field("intercept", "intercept_")

    @intercept_.setter
    def intercept_(self, intercept: Any) -> None:
        values = np.asarray(intercept, np.float64)
        self._set_fields(intercept=values.reshape(-1) if values.ndim else float(values))

    @property
    def report_(self) -> PublicReport:
        reports = self._field("reports", "report_")
        return public_report(reports, {"relative_gap": relative_gaps(reports)})

    @property
    def n_iter_(self) -> int:
        return int(self._field("reports", "n_iter_")["steps"].max())

    @n_iter_.setter
    def n_iter_(self, steps: int) -> None:
        self._set_fields(reports=blank_reports(1, int(steps)))

    def sparsify(self) -> Self:
        """Store ``coef_`` as a sparse matrix, which saves memory when most of it is zero.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        if not is_sparse(coef := self._record().coef):
            self.coef_ = public_csr(np.atleast_2d(coef))
        return self

    def densify(self) -> Self:
        """Store ``coef_`` as an array again.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        if is_sparse(coef := self._record().coef):
            is_vector = coef.shape[0] == 1 and not is_classifier(self)
            self.coef_ = coef.toarray().ravel() if is_vector else coef.toarray()
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None and self._fitted.coef is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
