"""Docstring entries that several estimators share, and the decorators that insert them."""

from collections.abc import Callable
from inspect import cleandoc, signature
from typing import Any, TypeVar

from widemargin._estimators.base import MACHINES, BaseMachine

T = TypeVar("T", bound=type[BaseMachine])
F = TypeVar("F", bound=Callable[..., Any])

LINEAR_ROWS = """X : {array-like, sparse matrix} of shape (n_samples, n_features)
    Rows."""
ROWS = f"{LINEAR_ROWS} For a precomputed kernel, their values against the training rows."
LABELLED_ROWS = f"""{ROWS}
y : array-like of shape (n_samples,) or (n_samples, n_labels)
    Their labels, as for ``fit``."""

PARAMETERS = {
    "C": """C : float, default=1.0
    The price of a row's error, against the width of the margin. ``numpy.inf`` allows no error,
    and ``fit`` raises ``NotSeparableError`` if that cannot be done.""",
    "kernel": """kernel : str or callable, default="rbf"
    One of "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2" and "precomputed"; or a function
    ``kernel(A, B)`` that returns the block of values between two sets of rows.""",
    "degree": """degree : int, default=3
    The power of the "poly" kernel.""",
    "gamma": """gamma : {"scale", "auto"} or float, default="scale"
    The kernel's coefficient. "scale" is ``1 / (n_features * X.var())``, with the variance weighted
    by ``sample_weight``; "auto" is ``1 / n_features``.""",
    "coef0": """coef0 : float, default=0.0
    The constant in the "poly" and "sigmoid" kernels.""",
    "shrinking": """shrinking : bool, default=True
    Set aside rows that are settled. It changes the time, not the optimum.""",
    "probability": """probability : bool, default=False
    Fit probabilities too, by five-fold cross-validation. It never changes ``predict``.""",
    "tol": """tol : float, default=1e-3
    The largest violation of the optimality (KKT) conditions, as recomputed in float64.""",
    "cache_size": """cache_size : float or "auto", default="auto"
    The most memory for cached kernel rows, in MB, over the whole fit. "auto" is 256 a thread, up
    to 4096. It never changes the result.""",
    "class_weight": """class_weight : dict or "balanced", default=None
    Factors on the sample weights, by class. "balanced" gives each class the same total weight.""",
    "verbose": """verbose : bool, default=False
    Show a progress bar.""",
    "max_iter": """max_iter : int, default=-1
    The most solver steps for each binary problem. With -1, the solver stops by itself.""",
    "decision_function_shape": """decision_function_shape : {"ovr", "ovo"}, default="ovr"
    Whether ``decision_function`` has a column for each class or for each pair of classes.""",
    "break_ties": """break_ties : bool, default=False
    Break tied votes by the decision values, not in favour of the first class.""",
    "random_state": """random_state : int, RandomState or None, default=None
    Seeds the folds of ``probability=True``. Nothing else is random.""",
    "n_jobs": """n_jobs : int, default=None
    The number of threads; -1 is all cores. None is all the cores that this process may use, but
    no more than ``OMP_NUM_THREADS``. It never changes the result.""",
    "max_time": """max_time : float, default=None
    Stop after about this many seconds, with a ``ConvergenceWarning`` and the model so far.""",
    "max_support": """max_support : int, default=None
    The most support vectors. On more rows than this, w is confined to the span of that many, time
    grows in step with the rows, and ``tol`` bounds the duality gap relative to the objective.""",
    "device": """device : str, default="cpu"
    Where kernel values are computed, in ``fit`` and in prediction: "cpu", or "cuda" or such as
    "cuda:1" for a GPU, which needs the extra ``gpu``. It changes the time, not the optimum.""",
    "warm_start": """warm_start : bool, default=False
    Start from the last solution. It changes the time, not the optimum.""",
}

CLASS_ATTRIBUTES = """\
classes_ : ndarray of shape (n_classes,)
    The labels, sorted; for an indicator matrix, the numbers of its columns.
class_weight_ : ndarray of shape (n_classes,), or (n_labels, 2) for an indicator matrix
    The factor on each class's weights."""

FEATURE_ATTRIBUTES = """\
n_features_in_ : int
    The number of features.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if X had string column names."""

KERNEL_ATTRIBUTES = """\
support_ : ndarray of shape (n_SV,)
    The row numbers of the support vectors in X.
support_vectors_ : {ndarray, sparse matrix} of shape (n_SV, n_features)
    Those rows. Empty under a precomputed kernel.
n_support_ : ndarray
    How many there are, by class for a classifier.
dual_coef_ : {ndarray, sparse matrix} of shape (max(n_classes - 1, 1), n_SV)
    Their signed coefficients, in scikit-learn's layout; with several outputs, a row for each.
intercept_ : ndarray of shape (n_problems,)
    The constant of each decision function.
gamma_ : float
    The value of ``gamma`` in use; 0 if the kernel has none.
report_ : numpy.recarray of shape (n_problems,)
    For each problem: ``status``, ``kkt_violation``, ``primal_objective``, ``dual_objective``,
    ``duality_gap``, ``steps`` and ``capped``, which says whether ``max_support`` applied.
fit_status_ : int
    0 if every problem reached ``tol``, those of a calibration included; or else 1.
n_iter_ : int or ndarray of shape (n_problems,)
    The solver's steps.
shape_fit_ : tuple of int
    The shape of the training data."""

LINEAR_PARAMETERS = {
    "dual": """dual : "auto" or bool, default="auto"
    Accepted, and without effect: the solver is chosen from the data.""",
    "tol": """tol : float, default=1e-4
    The largest duality gap, relative to the objective. The objective is proved to be within this
    share of its minimum.""",
    "fit_intercept": """fit_intercept : bool, default=True
    Whether the model has a constant term.""",
    "intercept_scaling": """intercept_scaling : float, default=1
    A penalised intercept b counts as a weight of ``b / intercept_scaling``.""",
    "penalize_intercept": """penalize_intercept : bool, default=True
    Whether the intercept is in the penalty, as in scikit-learn. With False it is free, as in the
    textbooks and the kernel machines, and a shift of X changes nothing else.""",
    "max_iter": """max_iter : int, default=1000
    The most steps for each problem. A step is a Newton step, or a pass of coordinate descent over
    as many rows as there are; under Crammer-Singer, one such pass for each class.""",
}

LINEAR_ATTRIBUTES = """\
report_ : numpy.recarray of shape (n_problems,)
    For each problem: ``status``, ``relative_gap``, ``primal_objective``, ``dual_objective``,
    ``duality_gap`` and ``steps``.
fit_status_ : int
    0 if every problem reached ``tol``, those of a calibration included; or else 1.
n_iter_ : int
    The most steps that a problem took."""


def takes(parameters: str) -> Callable[[F], F]:
    """Give a method's docstring its Parameters, before its Returns."""

    def decorate(method: F) -> F:
        sections = f"Parameters\n----------\n{parameters}\n\nReturns\n"
        method.__doc__ = cleandoc(method.__doc__ or "").replace("Returns\n", sections)
        return method

    return decorate


def public_machine(attributes: str, **own_parameters: str) -> Callable[[T], T]:
    """Enter a class among the machines, with Parameters and Attributes before its Examples."""

    def decorate(cls: T) -> T:
        entries = PARAMETERS | own_parameters
        parameters = "\n".join(entries[name] for name in signature(cls).parameters)
        fitted = f"{attributes}\n{FEATURE_ATTRIBUTES}"
        sections = f"Parameters\n----------\n{parameters}\n\nAttributes\n----------\n{fitted}"
        cls.__doc__ = cleandoc(cls.__doc__ or "").replace("Examples\n", f"{sections}\n\nExamples\n")
        cls.__module__ = "widemargin"
        MACHINES[cls.__name__] = cls
        return cls

    return decorate
