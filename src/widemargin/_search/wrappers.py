"""A machine inside TransformedTargetRegressor or CalibratedClassifierCV.

The wrapper is fitted whole on each fold. The search looks inside it only to centre its grids, and
to learn how hard the fits were.
"""

from typing import Any

from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from widemargin._search.candidates import final_step, with_final_step
from widemargin._search.folds import Recorder, Rows


def rows_inside(step: Any, rows: Rows) -> Rows:
    """What reaches the machine when `step` is fitted to `rows`."""
    if isinstance(step, CalibratedClassifierCV):
        return rows_inside(step.estimator, rows)
    if isinstance(step, TransformedTargetRegressor):
        wrapper = clone(step).set_params(regressor=Recorder(step.regressor))
        recorder = wrapper.fit(rows.X, rows.y, **rows.params).regressor_
    elif isinstance(step, Pipeline):
        recorder = Recorder(final_step(step)[1])
        weights = {f"{final_step(step)[0]}sample_weight": rows.weights}
        params = rows.params if rows.weights is None else weights
        with_final_step(clone(step), recorder).fit(rows.X, rows.y, **params)
    else:
        return rows
    return rows_inside(recorder.step, recorder.rows_)


def fitted_machines(estimator: Any) -> list[Any]:
    """A wrapper fits copies of its machine: in calibration, one for each of its own folds."""
    step = final_step(estimator)[1]
    if isinstance(step, TransformedTargetRegressor):
        return fitted_machines(step.regressor_)
    if isinstance(step, CalibratedClassifierCV):
        copies = (calibrated.estimator for calibrated in step.calibrated_classifiers_)
        return [machine for each in copies for machine in fitted_machines(each)]
    return [step]


def weight_keyword(estimator: Any) -> str:
    """The argument of the estimator's `fit` that takes sample weights to its machine."""
    prefix, step = final_step(estimator)
    passes_on = isinstance(step, TransformedTargetRegressor)
    return prefix + (weight_keyword(step.regressor) if passes_on else "sample_weight")
