import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from tests.support import hooks, oracle
from tests.support.samples import MACHINES, blobs, noise, targets_for
from tests.support.strategies import cases, unless_cramped
from widemargin import SVC, SVR, NuSVR, OneClassSVM
from widemargin._estimators.base import record_of
from widemargin.io import load, save

each_machine = pytest.mark.parametrize("machine", MACHINES)


@each_machine
def test_a_refit_has_almost_nothing_to_do(machine):
    X, y = blobs(3, 200)
    y = targets_for(machine, y)
    model = machine(warm_start=True).fit(X, y)
    cold = np.sum(model.n_iter_)
    oracle.assert_optimal(model.fit(X, y), X, y)
    assert np.sum(model.n_iter_) <= cold / 20


@each_machine
def test_appended_rows_take_fewer_steps(machine):
    X, y = blobs(2, 500)
    order = np.random.default_rng(0).permutation(1000)
    X, y = X[order], targets_for(machine, y[order])
    model = machine(warm_start=True, gamma=0.3).fit(X[:995], None if y is None else y[:995])
    oracle.assert_optimal(model.fit(X, y), X, y)
    assert np.sum(model.n_iter_) < np.sum(machine(gamma=0.3).fit(X, y).n_iter_)


@pytest.mark.parametrize("machine", [SVC, SVR, NuSVR])
def test_a_path_of_c_stays_optimal(machine):
    X, y = blobs(3, 100)
    y, model = targets_for(machine, y), machine(warm_start=True)
    for C in (1, 1.5, 100, 0.01, 0.009):
        oracle.assert_optimal(model.set_params(C=C).fit(X, y), X, y)


def test_to_and_from_a_hard_margin():
    X, y = noise(100)
    model = SVC(warm_start=True)
    for C in (1, np.inf, np.inf, 0.5):
        oracle.assert_optimal(model.set_params(C=C).fit(X, y), X, y)


def test_stopped_fits_add_up_to_the_optimum():
    X, y = noise(400)
    model = SVC(C=10, warm_start=True, max_iter=300)
    objectives = []
    for _ in range(3):
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            objectives.append(model.fit(X, y).report_.dual_objective[0])
    assert objectives[0] < objectives[1] < objectives[2]
    oracle.assert_optimal(model.set_params(max_iter=-1).fit(X, y), X, y)


@pytest.mark.parametrize("machine", [SVC, SVR, NuSVR, OneClassSVM])
@given(data=st.data())
def test_any_earlier_fit_leads_to_the_optimum(machine, data):
    before, after = data.draw(cases(machine)), data.draw(cases(machine))
    model = before.fit().set_params(**after.model.get_params() | {"warm_start": True})
    with unless_cramped(after.overrides):
        hooks.fit(model, after.X, after.y, after.weights, overrides=after.overrides)
    oracle.assert_optimal(model, after.X, after.y, after.weights)


@each_machine
def test_other_data_gives_the_cold_model(machine):
    (X, y), (other, labels) = blobs(2, 150), blobs(2, 200, features=5, seed=1)
    model = machine(warm_start=True, tol=1e-8).fit(other * 50, targets_for(machine, 1 - labels))
    y = targets_for(machine, y)
    cold = oracle.scores(machine(tol=1e-8).fit(X, y), X)
    np.testing.assert_allclose(oracle.scores(model.fit(X, y), X), cold, atol=1e-5)


def fit_slice(model, X, y):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(X, y)


@each_machine
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sp.csr_array])
def test_slices_of_no_time_add_up_to_the_optimum_across_files(machine, form, tmp_path):
    """Each slice is owed one round, so only the number of slices depends on the clock."""
    X, y = blobs(3, 200)
    y = targets_for(machine, y)
    model, steps = machine(warm_start=True, max_time=1e-9), 0
    for _ in range(300):
        steps += np.sum(fit_slice(model, form(X), y).n_iter_)
        if model.fit_status_ == 0:
            break
        save(model, tmp_path / "model")
        model = load(tmp_path / "model")
        assert record_of(model).checkpoint is not None
    oracle.assert_optimal(model, X, y)
    assert record_of(model).checkpoint is None
    assert steps < 3 * np.sum(machine().fit(X, y).n_iter_)


def gaussian(width):
    return lambda A, B: np.exp(-(((A[:, None] - B) / width) ** 2).sum(axis=2))


@pytest.mark.parametrize("kernel", ["rbf", gaussian(1)], ids=["rbf", "callable"])
@pytest.mark.parametrize("change", ["rows", "labels", "C", "kernel"])
def test_a_checkpoint_of_another_problem_is_not_used(kernel, change):
    X, y = noise(500, features=3)
    model = SVC(kernel=kernel, gamma=0.5, warm_start=True, max_time=1e-9)
    for _ in range(3):
        fit_slice(model, X, y)
    assert record_of(model).checkpoint is not None
    if change == "rows":
        X[1:60] = X[59:0:-1]
    elif change == "labels":
        y[1:60] = 1 - y[1:60]
    else:
        model.set_params(**{"C": 2} if change == "C" else {"kernel": gaussian(2)})
    oracle.assert_optimal(model.set_params(max_time=None).fit(X, y), X, y)


@pytest.mark.parametrize("machine", [SVC, SVR, NuSVR])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("seconds", [0, 3e7])
def test_slices_of_no_time_finish_what_the_linear_solvers_lead(machine, classes, seconds, tmp_path):
    X, y = blobs(classes, 1100)
    X = np.column_stack([X, seconds * np.random.default_rng(0).uniform(56, 57, len(X))])
    y = targets_for(machine, y)
    model = machine(kernel="linear", C=10, warm_start=True, max_time=1e-9)
    for _ in range(300):
        if fit_slice(model, X, y).fit_status_ == 0:
            break
        save(model, tmp_path / "model")
        model = load(tmp_path / "model")
    whole = machine(kernel="linear", C=10).fit(X, y)
    assert model.fit_status_ == 0
    assert model.report_.primal_objective == pytest.approx(whole.report_.primal_objective, rel=1e-4)
