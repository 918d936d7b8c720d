import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from tests.support import hooks, oracle
from tests.support.samples import MACHINES, blobs, noise, targets_for
from tests.support.strategies import cases, unless_cramped
from widemargin import SVC, SVR, NuSVR, OneClassSVM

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
