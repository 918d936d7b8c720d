"""SVC and SVR under the linear kernel, where the linear solvers find the start."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from tests.support import oracle
from tests.support.samples import blobs, targets_for
from widemargin import SVC, SVR, NotSeparableError

each_machine = pytest.mark.parametrize("machine", [SVC, SVR])
# The kernel solver alone takes a step or more for each support vector.
FEW_STEPS = 100


@each_machine
@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
@pytest.mark.parametrize(("classes", "rows", "scale"), [(2, 1100, 1), (3, 150, 30), (2, 150, 1000)])
def test_the_start_is_sparse_feasible_and_optimal(machine, form, classes, rows, scale):
    X, y = blobs(classes, rows)
    X, y, weights = form(scale * X), targets_for(machine, y), np.arange(len(y)) % 20 / 10
    model = machine(kernel="linear").fit(X, y, weights)
    oracle.assert_optimal(model, X, y, weights)
    assert np.max(model.n_iter_) < FEW_STEPS
    assert (weights[model.support_] > 0).all()
    assert len(model.support_) < 0.95 * np.count_nonzero(weights)


@each_machine
def test_a_shift_changes_no_decision(machine):
    X, y = blobs(2, 1100)
    y = targets_for(machine, y)
    expected = oracle.scores(machine(kernel="linear").fit(X, y), X)
    shifted = machine(kernel="linear").fit(X + 1e5, y)
    np.testing.assert_allclose(oracle.scores(shifted, X + 1e5), expected, atol=1e-6)


@each_machine
def test_limits_and_warm_starts_hold(machine):
    X, y = blobs(2, 1100)
    y = targets_for(machine, y)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert np.max(machine(kernel="linear", max_iter=5).fit(X, y).n_iter_) == 5
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = machine(kernel="linear", max_time=1e-9, warm_start=True).fit(X, y)
    oracle.assert_optimal(model.set_params(max_time=None).fit(X, y), X, y)
    assert np.max(model.fit(X, y).n_iter_) == 0
    oracle.assert_optimal(model.set_params(C=50, max_iter=5000).fit(X, y), X, y)
    assert np.max(model.n_iter_) < FEW_STEPS


@each_machine
def test_the_thread_count_changes_nothing(machine):
    X, y = blobs(3, 4000)
    one, many = (machine(kernel="linear", n_jobs=n).fit(X, targets_for(machine, y)) for n in (1, 3))
    oracle.assert_identical(one, many)


def test_overlap_still_refuses_a_hard_margin():
    with pytest.raises(NotSeparableError):
        SVC(kernel="linear", C=np.inf).fit(*blobs(2, 1100))


def test_a_class_without_weight_never_wins():
    X, y = blobs(3, 1600)
    assert set(SVC(kernel="linear").fit(X, y, y > 0).predict(X)) == {1, 2}
