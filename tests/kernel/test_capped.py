"""max_support: the optimum over the span of the support vectors, and an ordinary model."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from tests.support import capped_reference, oracle
from tests.support.samples import blobs, documents, noise, targets_for
from widemargin import SVC, SVR, OneClassSVM, PathSearchCV, io
from widemargin._common.context import limited

each_machine = pytest.mark.parametrize("machine", [SVC, SVR, OneClassSVM])
KERNELS = ["linear", "poly", "rbf", "laplacian", "chi2"]


@given(
    machine=st.sampled_from([SVC, SVR, OneClassSVM]),
    kernel=st.sampled_from(KERNELS),
    classes=st.integers(2, 4),
    rows=st.integers(15, 60),
    features=st.sampled_from([1, 3, 40]),
    cap=st.integers(4, 20),
    price=st.sampled_from([0.05, 0.4, 1]),
    form=st.sampled_from([np.asarray, np.float32, sp.csr_array]),
    seed=st.integers(0, 1000),
)
def test_the_model_is_optimal_over_its_span(
    machine, kernel, classes, rows, features, cap, price, form, seed
):
    X, y = blobs(classes, rows, features, seed)
    X, y, weights = form(np.abs(X)), targets_for(machine, y), (np.arange(len(y)) + seed) % 4
    params = {"nu": price} if machine is OneClassSVM else {"C": 10 * price}
    model = machine(kernel=kernel, max_support=cap, **params).fit(X, y, weights)
    capped_reference.assert_optimal(model, X, y, weights)


@each_machine
@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_many_rows_reach_the_sampled_steps_and_starts(machine, tol):
    X, y = blobs(2, 2600)
    y = targets_for(machine, y)
    one, many = (machine(max_support=9, tol=tol, n_jobs=n).fit(X, y) for n in (1, 3))
    capped_reference.assert_optimal(one, X, y)
    oracle.assert_identical(one, many)
    assert len(one.support_) == 9


@each_machine
def test_a_cap_beyond_the_rows_is_the_exact_fit(machine):
    X, y = blobs(3)
    y = targets_for(machine, y)
    model = machine(max_support=len(X)).fit(X, y)
    oracle.assert_identical(model, machine().fit(X, y))
    assert not model.report_.capped.any()


@each_machine
def test_a_span_of_all_the_distinct_rows_holds_the_exact_optimum(machine):
    X, y = blobs(2, 10)
    X, y = np.tile(X, (40, 1)), targets_for(machine, y)
    y = y if y is None else np.tile(y, 40)
    model = machine(max_support=120, tol=1e-9).fit(X, y)
    assert len(model.support_) == 20
    exact = machine(tol=1e-9).fit(X, y)
    np.testing.assert_allclose(
        model.report_.primal_objective, exact.report_.primal_objective, rtol=1e-6
    )


@each_machine
def test_given_kernels_and_wide_sparse_rows(machine):
    X, y = documents(300, classes=3)
    y = targets_for(machine, y)
    native = machine(max_support=30, tol=1e-8).fit(X, y)
    capped_reference.assert_optimal(native, X, y)
    K = oracle.gram(native, X, X)
    precomputed = machine(kernel="precomputed", max_support=30, tol=1e-8).fit(K, y)
    function = machine(kernel=lambda A, B: oracle.gram(native, A, B), max_support=30, tol=1e-8)
    for model, rows in (precomputed, K), (function.fit(X, y), X):
        np.testing.assert_array_equal(model.support_, native.support_)
        np.testing.assert_allclose(oracle.scores(model, rows), oracle.scores(native, X), atol=2e-3)


def test_a_rare_class_has_its_share_of_the_cap():
    X, y = blobs(3, 1000)
    X, y = X[:2004], y[:2004]
    model = SVC(max_support=24, class_weight="balanced").fit(X, y)
    np.testing.assert_array_equal(model.n_support_, [10, 10, 4])
    assert (model.predict(X[y == 2]) == 2).all()
    assert 0 not in SVC(max_support=24).fit(X, y, y > 0).predict(X)


def test_one_class_leaves_out_a_fraction_nu_at_most():
    X = blobs(2, 500)[0]
    assert 0.09 < np.mean(OneClassSVM(nu=0.1, max_support=30).fit(X).predict(X) < 0) <= 0.1


def test_one_class_takes_its_vectors_from_the_outermost_rows():
    X = np.random.default_rng(0).standard_t(4, size=(6000, 5))
    exact, model = (OneClassSVM(nu=0.02, gamma=0.02, max_support=cap).fit(X) for cap in (None, 150))
    assert len(exact.support_) < 150
    assert model.report_.primal_objective == pytest.approx(exact.report_.primal_objective, rel=2e-3)


def test_one_class_that_the_cap_cannot_enclose_is_refused():
    with pytest.raises(ValueError, match="max_support=20 rows are too few"):
        OneClassSVM(nu=0.05, gamma=20, max_support=20).fit(noise(2000, 4)[0])


def test_repeated_rows_do_not_crowd_out_the_others():
    X = noise(6000, 3)[0] * (np.arange(6000) % 30 == 0)[:, None]
    model = SVR(gamma=0.3, max_support=60).fit(X, np.sin(X).sum(axis=1))
    assert len(np.unique(model.support_vectors_, axis=0)) == 60


@pytest.mark.parametrize("offset", [1e4, 1e9])
def test_the_linear_kernel_far_from_the_origin_is_refused(offset):
    X, y = blobs(2, 200, 40)
    assert len(SVC(kernel="linear", max_support=60).fit(X, y).support_) == 40
    with pytest.raises(ValueError, match="max_support cannot tell the rows apart"):
        SVC(kernel="linear", max_support=60).fit(X + offset, y)


@pytest.mark.parametrize("cap", [2, 3, 4, 8])
def test_the_linear_kernel_beside_a_timestamp_is_refused_however_small_the_cap(cap):
    X, y = blobs(2, 200, 6)
    assert len(SVC(kernel="linear", max_support=cap).fit(X, y).support_) == min(cap, 6)
    X[:, 0] = 1.7e9 + 1e7 * X[:, 0]
    with pytest.raises(ValueError, match="max_support cannot tell the rows apart"):
        SVC(kernel="linear", max_support=cap).fit(X, y)


def test_the_linear_kernel_on_rows_of_low_rank_is_not_refused():
    X, y = blobs(2, 200)
    X = np.hstack([X + 3, np.ones((400, 1))]) @ noise(4, 40)[0]
    assert len(SVC(kernel="linear", max_support=60).fit(X, y).support_) == 4


def test_progress_advances_within_a_problem():
    seen = []
    with limited(on_progress=lambda done, _: seen.append(done)):
        SVC(max_support=200, n_jobs=1).fit(*noise(100_000))
    assert any(0 < done < 1 for done in seen)


def test_several_outputs_share_the_cap():
    X, y = blobs(3, 100)
    targets = np.column_stack([y, np.sin(X[:, 1])])
    model = SVR(max_support=20).fit(X, targets)
    assert len(model.support_) == 20
    for output, target in enumerate(targets.T):
        alone = SVR(max_support=20).fit(X, target).predict(X)
        np.testing.assert_allclose(model.predict(X)[:, output], alone, atol=1e-9)
    labels = SVC(max_support=20).fit(X, np.eye(3, dtype=int)[y])
    assert len(labels.support_) == 20
    assert labels.score(X, np.eye(3)[y]) > 0.6


def test_a_rare_label_gets_rows_of_its_own():
    X = np.random.default_rng(0).normal(size=(4000, 3))
    X[::400] = 8 + 0.1 * X[::400]
    labels = np.column_stack([X[:, 0] > 0, X[:, 1] > 6])
    model = SVC(max_support=20, gamma=0.5).fit(X, labels)
    assert len(model.support_) <= 20
    np.testing.assert_array_equal(model.predict(X)[:, 1], labels[:, 1])


def test_labels_on_repeated_rows_use_the_whole_cap():
    rng = np.random.default_rng(0)
    X, labels = rng.integers(3, size=(3000, 3)) / 1.0, rng.random((3000, 12)) < 0.4
    assert len(SVC(max_support=27, gamma=2).fit(X, labels).support_) == 27


def test_the_linear_kernel_loses_nothing_to_a_cap_that_spans_its_columns():
    X, y = blobs(3, 200)
    X[:, 2] = 1.7e9 + 1e7 * X[:, 2]
    model = SVC(kernel="linear", max_support=9).fit(X, y)
    assert len(model.support_) == 9
    np.testing.assert_array_equal(model.coef_, SVC(kernel="linear").fit(X, y).coef_)
    with pytest.raises(ValueError, match="max_support cannot tell the rows apart"):
        SVC(kernel="linear", max_support=18).fit(np.hstack([X, X[:, :2] ** 2, X[:, :2] ** 3]), y)


def test_it_is_an_ordinary_model(tmp_path):
    X, y = blobs(3, 200)
    model = SVC(max_support=30, probability=True, random_state=0).fit(X, y)
    expected, exact = model.predict_proba(X), SVC(probability=True, random_state=0).fit(X, y)
    assert np.abs(expected - exact.predict_proba(X)).mean() < 0.03
    io.save(model, tmp_path / "model")
    for copy in pickle.loads(pickle.dumps(model)), io.load(tmp_path / "model"):
        np.testing.assert_array_equal(copy.predict_proba(X), expected)
        assert copy.report_.capped.all()
        assert copy.max_support == 30
    io.save_libsvm(model, tmp_path / "text")
    for copy in (
        io.load_libsvm(tmp_path / "text"),
        io.to_sklearn(model.set_params(probability=False)),
    ):
        np.testing.assert_allclose(oracle.scores(copy, X), oracle.scores(model, X), atol=1e-9)
    pytest.importorskip("tests.io.test_onnx").assert_runs_alike(SVC(max_support=30).fit(X, y), X)


def test_the_search_scores_what_separate_fits_do():
    X, y = blobs(2, 100)
    grid = {"C": [0.3, 3], "max_support": [4, 20, None]}
    ours, theirs = (each(SVC(), grid, cv=3).fit(X, y) for each in (PathSearchCV, GridSearchCV))
    np.testing.assert_allclose(*(each.cv_results_["mean_test_score"] for each in (ours, theirs)))


@each_machine
def test_limits_hold_and_slices_finish(machine):
    X, y = blobs(2, 500)
    y = targets_for(machine, y)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert np.max(machine(max_support=20, max_iter=2).fit(X, y).n_iter_) == 2
    model = machine(max_support=20, max_time=1e-9, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.fit(X, y)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        assert any(model.fit(X, y).fit_status_ == 0 for _ in range(60))
    capped_reference.assert_optimal(model, X, y)


@pytest.mark.parametrize("machine", [SVC, OneClassSVM])  # the second has a negative objective
def test_the_bar_ends_on_the_relative_gap(machine, capsys):
    report = machine(max_support=30, verbose=True).fit(*blobs(2, 200)).report_
    gap = report.duality_gap[0] / abs(report.primal_objective[0])
    assert f"gap {gap:.2g}, tol" in capsys.readouterr().err.split("\r")[-1]


def test_a_fit_that_runs_out_of_time_names_the_cap():
    X = noise(5000)[0]
    with pytest.warns(ConvergenceWarning, match="2,500 support vectors already; max_support"):
        OneClassSVM(max_time=1e-9).fit(X)
    with pytest.warns(ConvergenceWarning, match="max_time") as caught:
        OneClassSVM(max_time=1e-9, kernel="sigmoid").fit(X)
    assert "max_support" not in str(caught[0].message)  # which it would refuse


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"C": np.inf}, "max_support cannot be used with a hard margin"),
        ({"kernel": "sigmoid"}, "max_support needs a positive semidefinite"),
        ({"kernel": "poly", "coef0": -1}, "negative coef0"),
        ({"kernel": lambda A, B: np.tanh(A @ B.T - 2)}, "max_support needs a positive semi"),
        ({"max_support": 2}, "too small for 3 classes"),
        ({"max_support": 0}, "'max_support' parameter"),
        ({"C": 1e70}, "With max_support, C times"),
    ],
)
def test_what_cannot_work_is_refused_by_name(params, message):
    with pytest.raises(ValueError, match=message):
        SVC(**{"max_support": 20} | params).fit(*blobs(3))


@pytest.mark.parametrize("code", [1e9, -1e12])
@pytest.mark.parametrize("options", [{}, {"gamma": 0.003, "C": 1000}])
def test_how_far_a_target_lies_outside_the_tube_changes_nothing(code, options):
    X = np.random.default_rng(0).normal(size=(400, 3))
    coded, y = np.arange(400) % 50 == 0, np.sin(X).sum(axis=1)
    exact = SVR(max_support=20, tol=1e-8, **options).fit(X, np.where(coded, np.sign(code) * 20, y))
    model = SVR(max_support=20, max_iter=200, **options).fit(X, np.where(coded, code, y))
    np.testing.assert_allclose(model.predict(X), exact.predict(X), atol=0.15)
