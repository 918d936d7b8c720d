"""A column on a far larger scale than the rest, such as a timestamp."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs

from widemargin import SVC, LinearSVC, NotSeparableError

each_unit = pytest.mark.parametrize("unit", [1, 1000], ids=["seconds", "milliseconds"])
each_hard_margin = pytest.mark.parametrize(
    "model",
    [
        LinearSVC(C=np.inf),
        LinearSVC(C=np.inf, multi_class="crammer_singer"),
        SVC(C=np.inf, kernel="linear"),
    ],
    ids=["ovr", "crammer_singer", "kernel"],
)
TAME = 1e-4  # a unit on which the times need no special care, and are still all but unpenalised


def with_times(X, unit):
    return np.c_[X, unit * (1.7e9 + 3e7 * np.random.default_rng(0).random(len(X)))]


def assert_same_optimum(model, tame):
    assert set(model.report_.status) == set(tame.report_.status) == {"optimal"}
    found, wanted = model.report_.primal_objective, tame.report_.primal_objective
    np.testing.assert_allclose(found, wanted, rtol=2 * model.tol)


@each_unit
@pytest.mark.parametrize("penalize_intercept", [True, False])
def test_crammer_singer_converges(unit, penalize_intercept):
    X, y = load_digits(return_X_y=True)
    model = LinearSVC(multi_class="crammer_singer", penalize_intercept=penalize_intercept)
    fits = (clone(model).fit(with_times(X / 16, each), y) for each in (unit, TAME))
    assert_same_optimum(*fits)


@each_unit
@each_hard_margin
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_hard_margin_is_found(unit, model, form):
    X, y = make_blobs(300, 5, centers=3, cluster_std=0.5, random_state=0)
    fitted = clone(model).fit(form(with_times(X, unit)), y)
    assert_same_optimum(fitted, clone(model).fit(with_times(X, TAME), y))
    assert fitted.functional_margin(with_times(X, unit), y).min() >= 1 - fitted.tol


@each_hard_margin
@pytest.mark.parametrize("unit", [1e-18, 1, 1e9])
def test_overlapping_classes_are_still_refused(unit, model):
    X, y = make_blobs(300, 5, centers=3, cluster_std=5, random_state=0)
    with pytest.raises(NotSeparableError, match="cannot be separated"):
        clone(model).fit(with_times(X, unit), y)
