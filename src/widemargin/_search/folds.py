"""What the machine sees of one split: its rows, after the transformers if there are any."""

import math
import time
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from traceback import format_exc
from typing import Any, NamedTuple, Self

import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from widemargin._common.devices import DeviceMemoryError, NoDeviceError
from widemargin._common.task import Examples
from widemargin._common.types import Data, Ints
from widemargin._estimators.base import examples_for
from widemargin._search.candidates import Params, final_step, inner_name, with_final_step
from widemargin._search.sklearn_compat import only_predicts, split_params, split_rows, take

MANY_FOLDS = 20
NEARLY_ALL = 0.94  # of the rows; twenty folds train on 95%, less some rounding


class Rows(NamedTuple):
    X: Data
    y: Any
    params: Params  # for fit, or for the scorer

    @property
    def weights(self) -> Any:
        return self.params.get("sample_weight")

    def checked_for(self, machine: Any) -> Examples:
        return examples_for(copy(machine), self.X, self.y, self.weights)


@dataclass(frozen=True, eq=False)
class SearchInputs:
    """What all the fits of one search have in common."""

    estimator: Any
    rows: Rows
    labels: Ints  # each row's class; 0 throughout unless y is one column of labels
    training_rows: int  # of the largest fold, before any sampling
    scorer: Any
    score_params: Params
    refit: Any
    error_score: float | str
    train_scores: bool
    n_jobs: int | None
    deadline: float  # by time.time(), which other computers share

    def out_of_time(self) -> bool:
        return time.time() >= self.deadline

    def failure(self, error: Exception) -> str:
        """The traceback of the error at hand, unless that is to end the search."""
        if self.error_score == "raise" or isinstance(error, NoDeviceError | DeviceMemoryError):
            raise error
        return format_exc()

    def __sizeof__(self) -> int:
        """Dask sends what is large to a worker once, not with each task."""
        return size_of(self.rows.X)


@dataclass(eq=False)
class Fold:
    """A split. It holds rows only behind transformers, so a bare machine can have any number."""

    number: int
    train: Ints
    test: Ints
    estimator: Any  # with its transformers fitted, once there are `transformed` rows
    pairwise: bool  # whether X is a precomputed kernel, whose columns are split too
    transformed: Rows | None = None  # the training rows
    held_out: Data = None  # the test rows likewise, if the scorer needs only the last step
    seconds: float = 0.0  # spent on fitting the transformers
    error: str | None = None  # what they raised

    def rows(self, inputs: SearchInputs, indices: Ints, params: Params) -> Rows:
        """A fresh copy of some of the caller's rows."""
        X, y, _ = inputs.rows
        params = split_params(X, params, indices)
        if self.pairwise:
            return Rows._make((*split_rows(self.estimator, X, y, indices, self.train), params))
        return Rows(take(X, indices), take(y, indices), params)

    def training(self, inputs: SearchInputs) -> Rows:
        return self.transformed or self.rows(inputs, self.train, inputs.rows.params)

    def transform(self, inputs: SearchInputs) -> Self:
        """Fit a Pipeline's transformers to the training rows, and apply them to both sides."""
        if inputs.out_of_time():  # so nothing will be fitted to it
            return self
        started = time.perf_counter()
        try:
            pipeline, self.transformed = _record(self.estimator, self.training(inputs))
            self.estimator = with_final_step(pipeline, final_step(self.estimator)[1])
        except Exception as error:
            self.error = inputs.failure(error)
        self.seconds = time.perf_counter() - started
        plain = type(self.estimator) is Pipeline and not get_config()["enable_metadata_routing"]
        if self.transformed and plain and only_predicts(inputs.scorer):
            with suppress(Exception):  # scoring will meet it again, and report it
                self.held_out = pipeline.predict(self.rows(inputs, self.test, {}).X)
        return self

    def __sizeof__(self) -> int:
        parts = self.train, self.test, self.held_out, self.transformed and self.transformed.X
        return sum(map(size_of, parts))


class Recorder(BaseEstimator):
    """A last step that keeps its rows, so that the Pipeline itself decides what reaches it."""

    def __init__(self, step: Any) -> None:
        self.step = step

    def fit(self, X: Data, y: Any = None, **params: Any) -> Self:
        self.rows_ = Rows(X, y, params)
        return self

    def predict(self, X: Data) -> Data:
        return X

    def get_metadata_routing(self) -> Any:
        return self.step.get_metadata_routing()


def _record(pipeline: Any, rows: Rows) -> tuple[Any, Rows]:
    """A fitted copy that ends in a Recorder, and what reached that."""
    recorder = Recorder(final_step(pipeline)[1])
    pipeline = with_final_step(clone(pipeline), recorder).fit(rows.X, rows.y, **rows.params)
    return pipeline, recorder.rows_


def rows_inside(step: Any, rows: Rows) -> Rows:
    """What reaches the machine when `step`, which may be a wrapper, is fitted to `rows`."""
    if inner_name(step) == "estimator":
        return rows_inside(step.estimator, rows)
    if inner_name(step) == "regressor":
        wrapper = clone(step).set_params(regressor=Recorder(step.regressor))
        rows = wrapper.fit(rows.X, rows.y, **rows.params).regressor_.rows_
        return rows_inside(step.regressor, rows)
    if isinstance(step, Pipeline):
        prefix, last = final_step(step)
        params = rows.params if rows.weights is None else {f"{prefix}sample_weight": rows.weights}
        return rows_inside(last, _record(step, rows._replace(params=params))[1])
    return rows


def nearly_whole(folds: list[Fold], rows: int) -> bool:
    """Whether they are so many and so large that a fit to all the rows is a start that pays."""
    return len(folds) >= MANY_FOLDS and all(len(f.train) >= NEARLY_ALL * rows for f in folds)


def size_of(X: Data) -> int:
    """Roughly, in bytes."""
    if sp.issparse(X):
        return 12 * int(X.nnz)
    return 0 if X is None else 8 * math.prod(getattr(X, "shape", None) or [len(X)])
