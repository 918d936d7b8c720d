"""The machines under the linear kernel, where the linear solvers take part."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from tests.support import oracle
from tests.support.samples import blobs, documents, targets_for
from widemargin import SVC, SVR, NotSeparableError, NuSVC, NuSVR, OneClassSVM, io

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


def with_seconds(X):
    """Beside a column of Unix seconds that says nothing of the targets."""
    seconds = 1.7e9 + 3e7 * np.random.default_rng(1).random((X.shape[0], 1))
    return sp.hstack([X, seconds], format="csr") if sp.issparse(X) else np.hstack([X, seconds])


def tamed(X):
    """The seconds on a scale that float64 multipliers can hold, and still all but unpenalised."""
    X = oracle.dense(X).copy()
    X[:, -1] = (X[:, -1] - 1.7e9) / 3e4
    return X


@pytest.mark.parametrize("machine", [SVC, NuSVC, SVR, NuSVR])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("classes", "rows", "features"), [(2, 8, 3), (3, 20, 70), (2, 1100, 3)])
def test_a_column_of_seconds_does_no_harm(machine, form, classes, rows, features):
    X, y = blobs(classes, rows, features)
    X, y, weights = with_seconds(form(X)), targets_for(machine, y), 1 + np.arange(len(y)) % 3
    model = machine(kernel="linear").fit(X, y, weights)
    tame = machine(kernel="linear", tol=1e-5).fit(tamed(X), y, weights)
    oracle.assert_optimal(tame, tamed(X), y, weights)
    assert set(model.report_.status) == {"optimal"}
    np.testing.assert_allclose(oracle.scores(model, X), oracle.scores(tame, tamed(X)), atol=0.01)
    np.testing.assert_allclose(
        model.report_.primal_objective, tame.report_.primal_objective, rtol=2e-3
    )


@each_machine
@pytest.mark.parametrize("limit", [-1, 3])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_report_is_of_the_model_returned(machine, limit):
    X, y = blobs(2, 200)
    X, y = with_seconds(X), targets_for(machine, y)
    model = machine(kernel="linear", C=2, max_iter=limit).fit(X, y)
    scores = X @ model.coef_[0] + model.intercept_
    np.testing.assert_allclose(oracle.scores(model, X)[:, 0], scores, rtol=1e-9, atol=1e-9)
    errors = 1 - (2 * y - 1) * scores if machine is SVC else np.abs(y - scores) - model.epsilon
    objective = np.sum(model.coef_**2) / 2 + 2 * errors.clip(0).sum()
    np.testing.assert_allclose(model.report_.primal_objective, objective, rtol=1e-9)


def test_one_class_keeps_its_weights_beside_a_large_column():
    X = np.hstack([blobs(1, 300)[0] + 3, 1e7 * np.random.default_rng(1).normal(size=(300, 1))])
    model = OneClassSVM(kernel="linear", nu=0.2).fit(X)
    tame = OneClassSVM(kernel="linear", nu=0.2, tol=1e-5).fit(X / [1, 1, 1, 1e4])
    assert set(model.report_.status) == {"optimal"}
    np.testing.assert_allclose(model.coef_[0, :3], tame.coef_[0, :3], rtol=1e-3)
    assert 0.18 <= np.mean(model.predict(X) < 0) <= 0.2


@pytest.mark.parametrize("machine", [NuSVC, NuSVR])
def test_nu_machines_solve_stiff_problems_in_few_steps(machine):
    X, y = blobs(2, 1100)
    X, y = X * [1, 30, 1000], targets_for(machine, y)
    model = machine(kernel="linear").fit(X, y)
    oracle.assert_optimal(model, X, y)
    assert np.max(model.n_iter_) < (1000 if machine is NuSVR else 15 * len(X))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("machine", "classes"), [(SVC, 2), (SVC, 4), (SVR, 2)])
def test_every_way_out_keeps_the_weights(machine, classes, form, tmp_path):
    X, y = blobs(classes)
    X = with_seconds(form(X))
    model = machine(kernel="linear").fit(X, targets_for(machine, y))
    expected = oracle.scores(model, X)
    io.save(model, tmp_path / "model")
    io.save_libsvm(model, tmp_path / "text")
    for copy in pickle.loads(pickle.dumps(model)), io.load(tmp_path / "model"):
        np.testing.assert_array_equal(oracle.scores(copy, X), expected)
    for copy in io.load_libsvm(tmp_path / "text"), io.to_sklearn(model):
        np.testing.assert_allclose(oracle.scores(copy, oracle.dense(X)), expected, atol=1e-9)
    if machine is SVC:
        lengths = np.linalg.norm(oracle.dense(model.coef_), axis=1)
        np.testing.assert_allclose(model.margin_, 1 / lengths)


def test_each_pair_and_target_keeps_its_own_weights():
    X, y = blobs(3, 40)
    X = with_seconds(X)
    X[y < 2, -1] = 0  # so that one pair needs no weights of its own
    model = SVC(kernel="linear").fit(X, y)
    alone = SVC(kernel="linear").fit(X[y < 2], y[y < 2])
    np.testing.assert_allclose(model.coef_[0], -alone.coef_[0], atol=0.01)
    targets = np.column_stack([y, X[:, 1]])
    both = SVR(kernel="linear").fit(X, targets)
    for output, target in enumerate(targets.T):
        expected = SVR(kernel="linear").fit(X, target).predict(X)
        np.testing.assert_allclose(both.predict(X)[:, output], expected, atol=1e-6)


def test_probabilities_and_warm_starts_beside_seconds():
    X, y = blobs(3, 60)
    X = with_seconds(X)
    model = SVC(kernel="linear", probability=True, random_state=0, warm_start=True)
    expected = SVC(**model.get_params()).fit(tamed(X), y).predict_proba(tamed(X))
    for _ in range(2):
        np.testing.assert_allclose(model.fit(X, y).predict_proba(X), expected, atol=0.01)


def test_memory_is_in_step_with_the_nonzeros():
    X, y = documents(400, 2**21, classes=8)
    X = with_seconds(X)
    tracemalloc.start()
    model = SVC(kernel="linear").fit(X, y)
    accuracy = model.score(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.99
    assert peak < 1000 * X.nnz
