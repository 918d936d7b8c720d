"""What the machine sees of one split: its rows, after the transformers if there are any."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass
from traceback import format_exc
from typing import Any, NamedTuple, Self

import scipy.sparse as sp
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params

from widemargin._common.types import Data, Ints
from widemargin._search.candidates import Params, final_step, with_final_step


class Rows(NamedTuple):
    X: Data
    y: Any
    params: Params  # for fit, or for the scorer


@dataclass(frozen=True, eq=False)
class Study:
    """What all the fits of one search have in common."""

    X: Data
    y: Any
    fit_params: Params
    score_params: Params
    scorer: Any
    error_score: float | str
    train_scores: bool
    config: dict[str, Any]  # scikit-learn's, which other threads and processes do not inherit

    def __sizeof__(self) -> int:
        """Dask sends what is large to a worker once, not with each task."""
        return size_of(self.X)


@dataclass(eq=False)
class Fold:
    """A split for a bare machine. It holds no rows, so there can be any number."""

    number: int
    train: Ints
    test: Ints
    estimator: Any
    seconds: float = 0.0  # spent on fitting the transformers
    error: str | None = None  # what they raised

    def rows(self, study: Study, indices: Ints, params: Params) -> Rows:
        """A fresh copy of some of the caller's rows."""
        X, y = _safe_split(self.estimator, study.X, study.y, indices, self.train)
        return Rows(X, y, _check_method_params(study.X, params, indices))

    def training(self, study: Study) -> Rows:
        return self.rows(study, self.train, study.fit_params)

    def __sizeof__(self) -> int:
        return self.train.nbytes + self.test.nbytes


@dataclass(eq=False)
class TransformedFold(Fold):
    """A split for a Pipeline, whose transformers are fitted."""

    seen: Rows | None = None
    held_out: Data = None  # None if the transformers refuse those rows

    def training(self, study: Study) -> Rows:
        assert self.seen is not None
        return self.seen

    def __sizeof__(self) -> int:
        return size_of(self.held_out) + (size_of(self.seen.X) if self.seen else 0)


class Recorder(BaseEstimator):
    """Takes the machine's place, so that the Pipeline itself decides what reaches that step."""

    def __init__(self, machine: Any) -> None:
        self.machine = machine

    def fit(self, X: Data, y: Any = None, **params: Any) -> Self:
        self.rows_ = Rows(X, y, params)
        return self

    def predict(self, X: Data) -> Data:
        return X

    def get_metadata_routing(self) -> Any:
        return self.machine.get_metadata_routing()


def transform(study: Study, fold: Fold) -> TransformedFold:
    """Fit a Pipeline's transformers to the training rows, and apply them to both sides."""
    started = time.perf_counter()
    with config_context(**study.config):
        recorder = Recorder(final_step(fold.estimator)[1])
        pipeline = with_final_step(clone(fold.estimator), recorder)
        done = TransformedFold(fold.number, fold.train, fold.test, fold.estimator)
        try:
            X, y, params = fold.training(study)
            pipeline.fit(X, y, **params)
        except Exception:
            if study.error_score == "raise":
                raise
            done.error = format_exc()
        done.seconds = time.perf_counter() - started
        if done.error is None:
            done.seen = recorder.rows_
            done.estimator = with_final_step(pipeline, recorder.machine)
            with suppress(Exception):  # scoring will meet it again, and report it
                done.held_out = pipeline.predict(fold.rows(study, fold.test, {}).X)
    return done


def size_of(X: Data) -> int:
    """Roughly, in bytes."""
    if sp.issparse(X):
        return 12 * int(X.nnz)
    return 0 if X is None else 8 * math.prod(getattr(X, "shape", None) or [len(X)])
