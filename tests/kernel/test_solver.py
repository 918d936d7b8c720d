"""The compiled solver against the NumPy reference."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from tests.support import hooks, oracle, reference
from tests.support.samples import MACHINES, blobs, documents, noise, targets_for
from tests.support.strategies import cases, seeds
from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin._kernel.settings import Overrides

each_machine = pytest.mark.parametrize("machine", MACHINES)


def fit_with_margin(case, **params):
    """Sets aside the cases in which nu classification says that it has no margin, or has one so
    thin that the reference's own sums round by nearly as much as tol."""
    with warnings.catch_warnings():
        if isinstance(case.model, NuSVC):
            warnings.filterwarnings("ignore", ".*(no margin|rounding in)", ConvergenceWarning)
        model = case.fit(**params)
    assume("no_margin" not in model.report_.status)
    if isinstance(model, NuSVC):
        assume(np.finfo(float).eps * abs(model.dual_coef_).sum() <= model.tol / 10)
    return model


@each_machine
@given(data=st.data())
def test_fit_is_feasible_and_within_tol(machine, isa, data):
    case = data.draw(cases(machine))
    model = fit_with_margin(case, tol=data.draw(st.sampled_from([1e-3, 1e-5])))
    assert_optimal_and_predictive(model, case)


def assert_optimal_and_predictive(model, case):
    solved = oracle.assert_optimal(model, case.X, case.y, case.weights)
    values = oracle.scores(model, case.X)
    for index, problem in enumerate(solved):
        c = problem.scale * problem.dual.coefficients(problem.multipliers)
        rounding = 1e-12 * (np.abs(problem.dual.K) @ np.abs(c)).max() + 1e-12
        np.testing.assert_allclose(
            values[problem.rows, index], problem.dual.K @ c + problem.intercept, atol=rounding
        )


@each_machine
@given(data=st.data())
def test_optimum_is_the_references(machine, data):
    case = data.draw(cases(machine, edges=(4, 12, 32, 64)))
    model = fit_with_margin(case, tol=1e-6)
    for problem in oracle.assert_optimal(model, case.X, case.y, case.weights):
        dual, ours = problem.dual, problem.multipliers
        theirs = reference.smo(dual, 1e-7, max_steps=3000)
        assume(theirs is not None)
        # A violation v leaves the objective within v * sum(upper), and |w - w*|^2 / 2 too.
        slack = 1e-6 * dual.upper.sum() / min(problem.scale, 1)
        assert dual.objective(ours) == pytest.approx(dual.objective(theirs), abs=slack)
        change = dual.coefficients(ours - theirs)
        assert np.abs(dual.K @ change).max() <= 2 * np.sqrt(2 * slack * dual.K.max()) + 1e-12


@each_machine
@given(data=st.data())
def test_indefinite_kernel_ends_at_a_stationary_point(machine, data):
    case = data.draw(cases(machine, kernels=["sigmoid"]))
    oracle.assert_optimal(fit_with_margin(case), case.X, case.y, case.weights)


@each_machine
@given(data=st.data())
def test_threads_cache_and_sparsity_change_no_bit(machine, data):
    case = data.draw(cases(machine))
    plain = fit_with_margin(case, n_jobs=1, cache_size=100)
    oracle.assert_identical(plain, case.fit(n_jobs=3, cache_size=0.001))
    sparse = case.fit(sp.csr_array(case.X))
    oracle.assert_identical(plain, sparse)
    np.testing.assert_array_equal(oracle.scores(plain, case.X), oracle.scores(sparse, case.X))


@pytest.mark.parametrize("machine", [SVC, SVR])
@given(data=st.data())
def test_report_is_true(machine, data):
    case = data.draw(cases(machine))
    model = case.fit()
    solved = oracle.problems(model, case.X, case.y, case.weights)
    for report, problem in zip(model.report_, solved, strict=True):
        dual, a = problem.dual, problem.multipliers
        c = dual.coefficients(a)
        losses = np.maximum(-dual.y * (dual.slopes(a) + problem.intercept), 0)
        primal = c @ dual.K @ c / 2 + dual.upper @ losses
        close = {"rel": 1e-4, "abs": 1e-9}
        assert report.kkt_violation == pytest.approx(dual.violation(a), abs=1e-6)
        assert report.dual_objective == pytest.approx(-dual.objective(a), **close)
        assert report.primal_objective == pytest.approx(primal, **close)
        assert report.duality_gap == pytest.approx(
            report.primal_objective - report.dual_objective, abs=1e-9
        )
        assert report.duality_gap >= 0


@each_machine
@pytest.mark.parametrize("float32", [False, True])
def test_small_cases_reach_the_paths_of_large_ones(machine, float32, isa, counters):
    X, y = blobs(rows=45 if machine is NuSVR else 90)  # under 200 variables
    y = targets_for(machine, y)
    model = machine(cache_size=0.001)
    overrides = Overrides(working_set=16, cache=True, float32=float32)
    oracle.assert_optimal(hooks.fit(model, X, y, overrides=overrides), X, y)
    assert min(counters["rounds"] - 3, counters["shrinks"], counters["evictions"]) > 0
    assert (counters["float32_rounds"] > 0) == (counters["rechecked_rows"] > 0) == float32


@each_machine
@pytest.mark.parametrize("cache", [False, True])
@given(seed=seeds, rows=st.integers(300, 600), float32=st.booleans())
def test_rounds_in_a_focus_reach_the_optimum(machine, cache, seed, rows, float32, counters):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    y = targets_for(machine, (X[:, 0] + rng.normal(size=rows) > 0).astype(int))
    extra = {"nu": 0.7, "class_weight": "balanced"} if machine is NuSVC else {}
    overrides = Overrides(working_set=16, cache=cache, float32=float32)
    one, many = (hooks.fit(machine(n_jobs=n, **extra), X, y, overrides=overrides) for n in (1, 3))
    assert counters["focuses"] > 0
    oracle.assert_optimal(one, X, y)
    oracle.assert_identical(one, many)


@pytest.mark.parametrize("machine", [NuSVC, NuSVR, OneClassSVM])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_pilot_starts_a_large_cold_fit(machine, weighted, counters):
    X, y = noise(3000, features=2)
    y = targets_for(machine, y + (X[:, 0] > 0) > 0)
    weights = np.random.default_rng(0).lognormal(size=len(X)) if weighted else None
    model = machine(nu=0.45, warm_start=True).fit(X, y, sample_weight=weights)
    assert counters["pilots"] == 1
    oracle.assert_optimal(model, X, y, weights)
    model.fit(X, y, sample_weight=weights)
    assert counters["pilots"] == 0


@pytest.mark.parametrize("rows", [400, 3000])
def test_nu_regression_starts_from_a_constant(rows):
    X, _ = noise(rows, features=5)
    flat = NuSVR().fit(X, np.ones(rows))
    assert (flat.n_iter_, len(flat.support_)) == (0, 0)
    y = X[:, 0] + np.sin(X[:, 1])
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert NuSVR(C=1e4, max_iter=20).fit(X, y).score(X, y) > 0


@pytest.mark.parametrize("kind", ["weights", "one weight", "repeats", "period"])
def test_a_pilot_stands_for_uneven_data(kind):
    """A start from a sample that misses the heavy rows, or one of the clusters, is far off."""
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(8000, 3)), None
    if kind == "weights":
        weights = rng.lognormal(sigma=2, size=len(X))
    elif kind == "one weight":
        weights = np.r_[np.ones(len(X) - 1), len(X)]
    elif kind == "repeats":
        X = X.repeat(np.minimum(rng.zipf(1.7, len(X)), 300), axis=0)
    else:
        X[::8] += 3
    model = OneClassSVM().fit(X, sample_weight=weights)
    assert model.report_.status.tolist() == ["optimal"]
    assert model.n_iter_ < 400


@pytest.mark.parametrize("machine", [SVC, SVR])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_pilot_saves_rounds_from_zero_unless_a_limit_is_set(machine, weighted, counters):
    X, y = noise(6000, features=2)
    y = targets_for(machine, y + (X[:, 0] > 0) > 0)
    weights = np.random.default_rng(0).lognormal(size=len(X)) if weighted else None
    hooks.fit(machine(max_time=1000), X, y, weights, overrides=Overrides(pilot=True))
    assert counters["pilots"] == 0
    rounds = counters["rounds"]
    model = hooks.fit(machine(), X, y, weights, overrides=Overrides(pilot=True))
    assert counters["pilots"] == 1
    assert counters["rounds"] < 0.7 * rounds
    oracle.assert_optimal(model, X, y, weights)


@pytest.mark.parametrize("machine", [SVC, NuSVC])
@pytest.mark.parametrize("sparse", [False, True])
def test_pairs_that_share_rows_give_the_same_bits(machine, sparse, isa, counters):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(6), [200, 161, 160, 160, 160, 97]))
    X = rng.normal(size=(len(y), 400)) + np.eye(400)[y] * 3
    weights = rng.integers(0, 20, len(y)) / 10
    if sparse:
        X = sp.csr_array(X * (rng.random(X.shape) < np.where(np.arange(400) < 9, 0.7, 0.05)))
    apart = machine(cache_size=0.1, n_jobs=1).fit(X, y, sample_weight=weights)
    oracle.assert_optimal(apart, X, y, weights)
    shared = [counters["shared_rows"]]
    for settings in ({"n_jobs": 1, "cache_size": 1.15}, {"n_jobs": 1}, {"n_jobs": 3}):
        oracle.assert_identical(apart, machine(**settings).fit(X, y, sample_weight=weights))
        shared.append(counters["shared_rows"])
    assert 0 == shared[0] < shared[1] < shared[2]


@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian"])
@pytest.mark.parametrize("sparse", [False, True])
def test_many_tiny_classes_are_each_optimal(kernel, sparse, isa):
    sizes = [1, 2, 48, 49, 300, *[5, 30, 11] * 4]  # several tables, and classes too large for any
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = documents(len(y))[0] if sparse else rng.normal(size=(len(y), 20)) + np.eye(20)[y]
    weights = (y != 5) * rng.integers(1, 4, len(y))
    model = SVC(kernel=kernel, n_jobs=1).fit(X, y, sample_weight=weights + (y == 5))
    oracle.assert_optimal(model, X, y, weights + (y == 5))
    one, many = (SVC(kernel=kernel, n_jobs=n).fit(X, y, sample_weight=weights) for n in (1, 3))
    oracle.assert_identical(one, many)
    assert 5 not in one.predict(X)


@pytest.mark.parametrize("rows", [100, 2000])
@pytest.mark.parametrize("scale", [1e-9, 1e-45, 1e-100, 1e-240])
def test_one_class_is_the_same_under_tiny_weights(rows, scale):
    X, _ = noise(rows, features=3)
    expected = OneClassSVM(tol=1e-6).fit(X).decision_function(X)
    model = OneClassSVM().fit(X, sample_weight=np.full(rows, scale))
    np.testing.assert_allclose(model.decision_function(X) / scale, expected, atol=1e-3 * rows)
    with pytest.raises(ValueError, match="Scale the weights up"):
        model.fit(X, sample_weight=np.full(rows, 1e-310))


@pytest.mark.parametrize("machine", [SVR, NuSVR])
@pytest.mark.parametrize("scale", [1e-37, 1e-100])
def test_regression_is_the_same_below_the_range_of_float32(machine, scale, counters):
    X, y = noise(300, features=3)
    tube = {"epsilon": 0} if machine is SVR else {}
    expected = machine(**tube).fit(X, y).predict(X)
    model = machine(C=scale, tol=1e-3 * scale, **tube).fit(X, y * scale)
    np.testing.assert_allclose(model.predict(X) / scale, expected, atol=0.01)
    assert counters["float32_rounds"] == 0


def test_nu_regression_far_from_zero_with_multipliers_that_cancel():
    X = np.array([[1.0, 0], [2, 2], [4, 3]]) + 3330462.6
    y = np.array([0.14, 1.09, 2.08])
    for C in np.geomspace(1e7, 1e9, 20):
        model = NuSVR(kernel="linear", C=C, nu=0.1).fit(X, y)
        np.testing.assert_allclose(model.predict(X), y, atol=2e-3)


def test_newton_steps_end_an_ill_conditioned_fit(counters):
    X, y = noise(150, features=2)
    model = SVC(C=1e6, gamma=0.1).fit(X, y)
    oracle.assert_optimal(model, X, y)
    assert counters["newton_steps"] > 0
    assert model.n_iter_[0] < 200_000


@each_machine
@pytest.mark.parametrize("features", [5, 200])
def test_large_fit_is_optimal_and_the_same_on_any_threads(machine, features, counters):
    X, y = blobs(rows=1200, features=features)
    y = targets_for(machine, y)
    model = machine(n_jobs=1).fit(X, y)
    assert counters["float32_rounds"] >= 3
    oracle.assert_identical(model, machine(n_jobs=4, cache_size=1).fit(X, y))
    if features == 5:
        oracle.assert_optimal(model, X, y)


@pytest.mark.parametrize("C", [1e2, 1e4])
@pytest.mark.parametrize("copies", [1, 40])
def test_tol_holds_in_float64_where_float32_would_miss_it(C, copies, counters):
    rng = np.random.default_rng(1)
    X = np.repeat(rng.lognormal(size=(1600 // copies, 4)) * [1, 10, 100, 1000], copies, axis=0)
    y = (np.log(X[:, 3]) + rng.normal(size=len(X)) > 7).astype(int)
    X *= 1 + 1e-13 * rng.normal(size=X.shape)  # copies are equal in float32, but are not merged
    model = SVC(C=C, warm_start=True).fit(X, y)
    (solved,) = oracle.assert_optimal(model, X, y)
    assert counters["rechecked_rows"] > 0
    objective = -solved.dual.objective(solved.multipliers)
    assert model.report_.dual_objective[0] == pytest.approx(objective, rel=1e-4)
    assert model.fit(X, y).n_iter_[0] == 0


@each_machine
def test_tight_tol_is_reached(machine):
    X, y = blobs(rows=150)
    y = targets_for(machine, y)
    model = machine(tol=1e-10).fit(X, y)
    (solved,) = oracle.assert_optimal(model, X, y)
    if machine is not NuSVC:  # whose report is rescaled
        objective = -solved.dual.objective(solved.multipliers)
        assert model.report_.dual_objective[0] == pytest.approx(objective, rel=1e-10)
