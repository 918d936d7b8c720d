"""What every machine shares: one ``fit``, one record of it, and pickles.

The functions below the class are how the rest of the package fits an estimator, and gets or sets
its record.
"""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from widemargin._common import fitting
from widemargin._common.context import Context
from widemargin._common.devices import on_host
from widemargin._common.fields import State, naming_source
from widemargin._common.report import stopped_short
from widemargin._common.task import Examples
from widemargin._common.types import Data, Floats
from widemargin._estimators import format1, state
from widemargin._estimators.sklearn_compat import CheckedEstimator, Interval, check_parameters

POSITIVE = Interval(Real, 0, None, closed="neither")
POSITIVE_OR_INFINITE = Interval(Real, 0, float("inf"), closed="right")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
FRACTION = Interval(Real, 0, 1, closed="right")
N_JOBS = [
    None,
    Interval(Integral, 1, None, closed="left"),
    Interval(Integral, None, -1, closed="right"),
]
PICKLED_STATE = "_widemargin_state"

# The public machines, by name. Each enters itself as it is defined.
MACHINES: dict[str, type["BaseMachine"]] = {}


class _StoredRecord:
    """Stands in for the record until there is one.

    A subclass with a ``__setstate__`` of its own leaves a stored model packed among its attributes.
    """

    def __get__(self, machine: Any, owner: Any = None) -> Any:
        attributes = {} if machine is None else machine.__dict__
        if PICKLED_STATE in attributes or format1.is_stored_in(attributes):
            machine.__dict__ = _unpack(machine, attributes)
            return machine.__dict__.get(state.RECORD)
        return None


class BaseMachine(
    CheckedEstimator,
    metaclass=ABCMeta,
    accepts={
        "tol": [POSITIVE],
        "verbose": ["verbose"],
        "n_jobs": N_JOBS,
        "max_time": [None, POSITIVE_OR_INFINITE],
        "warm_start": ["boolean"],
    },
):
    tol: float
    verbose: bool | int
    n_jobs: int | None
    max_time: float | None
    warm_start: bool
    _trainer: ClassVar[Callable[..., fitting.Trainer[Any, Any]]]  # for rows in memory
    _fitted: Any = _StoredRecord()  # a KernelFit, a LinearFit or None
    _blank: Any = None  # the record to fill in, in a family whose models can be set by hand

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep the arguments of ``__init__``, given as ``locals()``."""
        self.__dict__.update(arguments)
        del self.__dict__["self"]

    def fit(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows. For a precomputed kernel, the square matrix of kernel values; for a
            callable one, any sequence that it accepts.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Class labels, or regression targets. Several columns are several targets or, for a
            classifier, an indicator matrix with a column for each label.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts. A row of weight zero is left out.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return fit_with(self, in_memory(X, y, sample_weight))

    @abstractmethod
    def _settings(self, context: Context) -> Any:
        """The parameters, as the family's record of settings."""

    @abstractmethod
    def _examples(self, X: Data, y: Any, sample_weight: ArrayLike | None) -> Examples:
        """Check the training data, and note the number and names of its features."""

    @abstractmethod
    def _check_training_rows(self, X: Data) -> Data: ...

    @abstractmethod
    def _decide(self, X: Data) -> Floats:
        """Check X, and return the decision values, rows by functions."""

    def _record(self) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._fitted

    @property
    def fit_status_(self) -> int:
        fitted = self._record()
        short = fitted.reports is not None and stopped_short(fitted.reports).any()
        return int(short or not (fitted.calibration is None or fitted.calibration.converged))

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        import_module(blank.__module__)  # cloudpickle names a function only if it finds it there
        kind, pickled = type(self), self.__getstate__()
        if isinstance(pickled, dict) and state.RECORD in pickled:  # a subclass gave vars(self)
            pickled = pickled | _pack(self, pickled)
            del pickled[state.RECORD]
        return blank, (kind.__name__ if kind in MACHINES.values() else kind,), pickled

    def __getstate__(self) -> dict[str, Any]:
        self.__sklearn_is_fitted__()  # unpacks what is stored
        return _pack(self, super().__getstate__())

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        """The parameters go unchecked, as in ``set_params``: a search ships bad ones to workers."""
        self.__dict__.update(_unpack(self, pickled))


_shortfalls: ContextVar[list[str] | None] = ContextVar("shortfalls", default=None)
M = TypeVar("M", bound=BaseMachine)
# Checks the data for a draft of the estimator, and returns a trainer with these settings.
MakeTrainer: TypeAlias = Callable[[Any, Any, Context], fitting.Trainer[Any, Any]]


def fit_with(estimator: M, make_trainer: MakeTrainer, *, verbose: bool | None = None) -> M:
    """The one way to fit. The estimator changes only once all has gone well.

    A shortfall is by default a warning, aimed at the caller of this function's caller.
    """
    check_parameters(estimator)
    context = context_of(estimator, estimator.max_time)
    previous = estimator._fitted if estimator.__sklearn_is_fitted__() else None
    draft = BaseMachine.__copy__(estimator)
    for name in state.ATTRIBUTES:
        draft.__dict__.pop(name, None)
    draft._fitted, messages = fitting.fit(
        make_trainer(draft, draft._settings(context), context),
        context,
        type(estimator).__name__,
        previous=previous if estimator.warm_start else None,
        probability=wants_probabilities(estimator),
        seed=getattr(estimator, "random_state", None),
        verbose=estimator.verbose if verbose is None else verbose,
    )
    for message in messages:  # first, as a warning may be set to raise
        if (collected := _shortfalls.get()) is None:
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        else:
            collected.append(message)
    estimator.__dict__ = draft.__dict__
    return estimator


@contextmanager
def collecting_shortfalls() -> Iterator[list[str]]:
    """Fits on this thread add their shortfalls to the list, and give no warning."""
    collected: list[str] = []
    token = _shortfalls.set(collected)
    try:
        yield collected
    finally:
        _shortfalls.reset(token)


def in_memory(X: Data, y: Any, sample_weight: ArrayLike | None) -> MakeTrainer:
    def make(draft: BaseMachine, settings: Any, _: Context) -> fitting.Trainer[Any, Any]:
        return draft._trainer(settings, examples_for(draft, X, y, sample_weight))

    return make


def examples_for(draft: BaseMachine, X: Data, y: Any, weights: ArrayLike | None) -> Examples:
    return draft._examples(X, on_host(y), on_host(weights))


def context_of(estimator: BaseMachine, max_time: float | None = None) -> Context:
    """For a fit, which needs the device that it names."""
    return Context.start(estimator.n_jobs, max_time, getattr(estimator, "device", "cpu"))


def settings_of(estimator: BaseMachine, context: Context) -> Any:
    return estimator._settings(context)


def record_of(estimator: BaseMachine) -> Any:
    """Its KernelFit or LinearFit. Raises NotFittedError if it has none."""
    return estimator._record()


def adopt(estimator: M, record: Any) -> M:
    """Give an estimator a record, which is trusted to suit it."""
    estimator._fitted = record
    return estimator


def state_of(estimator: BaseMachine) -> State:
    """Its fit as plain values. Raises NotFittedError if it has none."""
    record_of(estimator)
    return state.capture(machine_name(estimator), estimator.__dict__)


def adopt_state(estimator: M, saved: Any) -> M:
    """Check a saved state, and give its fit to an estimator."""
    fitted = state.restore(machine_name(estimator), saved)
    estimator.__dict__ = state.opened(estimator.__dict__) | fitted
    return estimator


def wants_probabilities(estimator: BaseMachine) -> bool:
    """scikit-learn's default is "deprecated", and means False."""
    probability = getattr(estimator, "probability", False)
    return isinstance(probability, bool | np.bool_ | int) and bool(probability)


def machine_name(model: object) -> str:
    """The name of the machine that `model` is, or derives from."""
    for name, machine in MACHINES.items():
        if isinstance(model, machine):
            return name
    kind = type(model)
    raise TypeError(
        f"Expected one of widemargin's machines ({', '.join(MACHINES)}), but got "
        f"{kind.__module__}.{kind.__qualname__}. Take the machine out of a pipeline or a search, "
        "and convert scikit-learn's with from_sklearn."
    )


def blank(machine: str | type[BaseMachine]) -> BaseMachine:
    """Every pickle names this function, which leaves the classes free to move."""
    if isinstance(machine, str) and machine not in MACHINES:
        raise ValueError(f"The pickle holds a {machine}, from a newer release. Upgrade widemargin.")
    return object.__new__(MACHINES[machine] if isinstance(machine, str) else machine)


blank.__module__ = "widemargin.io._pickles"


def _pack(machine: BaseMachine, attributes: dict[str, Any]) -> dict[str, Any]:
    """The ordinary attributes, with the fitted ones as one versioned state."""
    name, fitted = machine_name(machine), machine.__sklearn_is_fitted__()
    packed = state.capture(name, attributes if fitted else {})
    with naming_source("The model"):
        state.restore(name, packed)  # what could not be read back is not written
    kept = {key: value for key, value in attributes.items() if key not in state.ATTRIBUTES}
    return (kept if fitted else attributes) | {PICKLED_STATE: packed}


def _unpack(machine: BaseMachine, pickled: dict[str, Any]) -> dict[str, Any]:
    name = machine_name(machine)
    attributes = vars(MACHINES[name]()) | pickled  # defaults for parameters newer than the pickle
    stored = attributes.pop(PICKLED_STATE, None)
    if stored is None and format1.is_stored_in(attributes):
        stored = format1.take_state(name, attributes)
    if stored is None and type(machine).__getstate__ is not BaseMachine.__getstate__:
        return attributes  # a subclass gave vars(self), with no fit to pack
    with naming_source("The pickled model"):
        return state.opened(attributes) | state.restore(name, stored)
