"""Hypothesis strategies for kernel problems."""

from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from tests.support import hooks
from tests.support.samples import CLASSIFIERS
from widemargin import SVC, SVR, NuSVC, NuSVR
from widemargin._kernel.settings import Overrides


def around(*edges):
    return st.sampled_from(sorted({edge + step for edge in edges for step in (-1, 0, 1)}))


# Tiles are 6 or 12 terms by 4 to 32 lanes; chunks are 48 terms; blocks of queries are 64 rows.
TILE_EDGES = (4, 6, 8, 12, 16, 32, 48, 64, 96)
# The least working set is 128, up to 192 rows are taken whole, and float32 starts at 200.
SOLVER_EDGES = (128, 192, 200, 256)
SEMIDEFINITE = ["linear", "poly", "rbf", "laplacian", "chi2"]

seeds = st.integers(0, 2**32 - 1)
overrides = st.builds(
    Overrides,
    working_set=st.sampled_from([0, 4, 16, 31, 32, 33, 64]),
    cache=st.booleans(),
    float32=st.booleans(),
    pilot=st.booleans(),
    skipping=st.booleans(),
)


@contextmanager
def unless_cramped(overrides):
    """Sets aside a stall under a working set forced below the kernel's rank, as the solver's own
    choice never is."""
    try:
        yield
    except ConvergenceWarning as warning:
        assume(not (overrides.working_set and "stalled" in str(warning)))
        raise


@dataclass
class Case:
    model: object
    X: np.ndarray = field(repr=False)
    y: np.ndarray | None = field(repr=False)
    weights: np.ndarray | None = field(repr=False)
    overrides: Overrides

    def fit(self, X=None, **params):
        model = type(self.model)(**self.model.get_params() | params)
        X = self.X if X is None else X
        with unless_cramped(self.overrides):
            return hooks.fit(model, X, self.y, self.weights, overrides=self.overrides)


@st.composite
def kernel_params(draw, names):
    return {
        "kernel": draw(st.sampled_from(names)),
        "gamma": draw(st.sampled_from(["scale", 0.05, 0.5])),
        "coef0": draw(st.sampled_from([0.0, 1.0])),
        "degree": draw(st.integers(1, 3)),
    }


@st.composite
def cases(draw, machine, kernels=SEMIDEFINITE, edges=TILE_EDGES + SOLVER_EDGES):
    rng = np.random.default_rng(draw(seeds))
    rows, features = draw(around(*edges)), draw(st.sampled_from([1, 2, 3, 7, 8, 9, 17]))
    params = draw(kernel_params(kernels))
    classes = draw(st.integers(2, 3)) if machine in CLASSIFIERS else 2
    labels = np.arange(rows) % classes
    X = rng.normal(size=(rows, features)) + labels[:, None]
    X *= rng.random(X.shape) < draw(st.sampled_from([1.0, 0.2]))
    X = np.abs(X) if params["kernel"] == "chi2" else X
    if draw(st.booleans()):  # duplicates, with whatever labels fall to them
        X[rng.integers(rows, size=rows // 4)] = X[rng.integers(rows, size=rows // 4)]
    weights = None
    if draw(st.booleans()):
        weights = rng.choice([0, 0.5, 1, 3], rows)
        weights[:classes] = 1

    y = labels if machine in CLASSIFIERS else None
    if machine in (SVR, NuSVR):
        y = np.sin(X[:, 0]) + rng.normal(scale=0.3, size=rows)
    if machine in (SVC, SVR, NuSVR):
        params["C"] = draw(st.sampled_from([0.01, 1.0, 20.0]))
    if machine is SVR:
        params["epsilon"] = draw(st.sampled_from([0.0, 0.1, 0.5]))
    elif machine is not SVC:
        params["nu"] = draw(st.sampled_from([0.1, 0.5, 0.9, 1.0]))
    if machine is NuSVC:
        params["class_weight"] = "balanced"
    model = machine(
        **params,
        shrinking=draw(st.sampled_from([True, True, False])),
        cache_size=draw(st.sampled_from(["auto", 0.001])),
    )
    forced = draw(overrides)
    return Case(
        model, X.astype(draw(st.sampled_from([np.float64, np.float32]))), y, weights, forced
    )
