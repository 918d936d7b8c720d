"""The linear machines against scikit-learn's, and their input and output."""

import doctest
import pickle
import runpy
import warnings
from pathlib import Path

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.support import linear_oracle as oracle
from tests.support.linear_oracle import each_kind, targets
from tests.support.samples import blobs, documents
from widemargin import LinearSVC, LinearSVR


@parametrize_with_checks(
    [LinearSVC(), LinearSVC(loss="hinge"), LinearSVC(multi_class="crammer_singer"), LinearSVR()]
)
def test_scikit_learn_checks(estimator, check):
    exact = "sample_weight_equivalence" in check.func.__name__
    check(clone(estimator).set_params(tol=1e-12) if exact else estimator)


@pytest.mark.parametrize("machine", [LinearSVC, LinearSVR])
def test_parameters_and_defaults(machine):
    added = {"n_jobs": None, "max_time": None, "warm_start": False, "penalize_intercept": True}
    added |= {"probability": False} if machine is LinearSVC else {}
    assert machine().get_params() == getattr(svm, machine.__name__)().get_params() | added


@pytest.mark.parametrize("machine", [LinearSVC, LinearSVR])
def test_docstring_examples(machine):
    example = doctest.DocTestParser().get_doctest(machine.__doc__, {}, machine.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


@each_kind
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("params", [{}, {"fit_intercept": False}, {"intercept_scaling": 3}])
def test_the_model_is_scikit_learns(make, classes, params):
    X, y = blobs(classes)
    ours = make(C=0.3, tol=1e-10, **params)
    if isinstance(ours, LinearSVC):
        ours.set_params(class_weight={0: 3, 1: 0.5})
    y, theirs = targets(ours, y), getattr(svm, type(ours).__name__)()
    theirs.set_params(**{name: getattr(ours, name) for name in theirs.get_params()})
    theirs.set_params(tol=1e-8, max_iter=10**6, random_state=0).fit(X, y)
    ours.fit(X, y)
    for name in (name for name in vars(theirs) if name.endswith("_")):
        mine, other = getattr(ours, name), getattr(theirs, name)
        assert (type(mine), np.shape(mine)) == (type(other), np.shape(other)), name
        if name != "n_iter_":
            np.testing.assert_allclose(mine, other, atol=1e-4, err_msg=name)


def test_the_iris_example_gives_no_warning(capsys):
    with warnings.catch_warnings(action="error"):
        runpy.run_path(str(Path(__file__).parents[2] / "examples" / "iris.py"))
    _, accuracy, precision = (line.split()[-1] for line in capsys.readouterr().out.splitlines())
    assert float(accuracy) == float(precision) > 0.92


def test_iris_at_a_known_optimum():
    X, y = load_iris(return_X_y=True)
    model = LinearSVC(loss="hinge", dual=True, C=3.2357870215300046).fit(scale(X), y)
    assert model.score(scale(X), y) == 142 / 150


@each_kind
def test_dual_changes_nothing(make):
    X, y = blobs(3)
    y = targets(make(), y)
    oracle.assert_identical(make(dual=True).fit(X, y), make(dual=False).fit(X, y))


@pytest.mark.parametrize("params", [{"loss": "hinge"}, {"C": np.inf}])
def test_what_l1_refuses(params):
    with pytest.raises(ValueError, match=r"penalty='l1'"):
        LinearSVC(penalty="l1", **params).fit(*blobs())


@each_kind
def test_sparsify_and_densify(make):
    X, y = blobs(3)
    with pytest.raises(NotFittedError):
        make().sparsify()
    model = make().fit(X, targets(make(), y))
    coef, expected = model.coef_, oracle.scores(model, X)
    assert sp.issparse(model.sparsify().coef_)
    for rows in X, sp.csr_array(X):
        np.testing.assert_allclose(oracle.scores(model, rows), expected, atol=1e-12)
    np.testing.assert_array_equal(model.densify().coef_, coef, strict=True)


def test_prediction_reads_the_attributes():
    model = LinearSVC()
    model.coef_, model.intercept_, model.classes_ = np.array([[3, 4]]), [-1.0], np.array(["a", "b"])
    assert model.predict([[0, 0], [1, 0]]).tolist() == ["a", "b"]
    assert model.margin_ == pytest.approx([0.2])
    with pytest.raises(ValueError, match="X has 3 features"):
        model.predict([[1, 2, 3]])
    X, y = blobs()
    model.fit(X, y).coef_[:] = 0
    np.testing.assert_array_equal(model.decision_function(X), np.repeat(model.intercept_, len(y)))


@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
@pytest.mark.parametrize("features", [2, 13, 40])
def test_a_row_scores_the_same_alone(form, features, isa):
    X, y = blobs(3, 9, features)
    model, X = LinearSVC().fit(X, y), form(X)
    alone = [model.decision_function(X[[row]])[0] for row in range(len(y))]
    np.testing.assert_array_equal(alone, model.decision_function(X))


def test_overflowing_scores_are_refused():
    model = LinearSVR(C=1e3).fit([[0, 0], [1, 1]], [0, 100])
    with pytest.raises(ValueError, match="overflow"):
        model.predict([[1e308, 1e308]])


def test_a_stored_model_works_read_only(tmp_path):
    X, y = blobs(3)
    model = LinearSVC(probability=True, warm_start=True).fit(X, y)
    joblib.dump(model, tmp_path / "model")
    for copy in joblib.load(tmp_path / "model", mmap_mode="r"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
        assert copy.fit(X, y).n_iter_ == 0


@each_kind
def test_narrow_sparse_input_gives_the_dense_model(make):
    X, y = documents(300, 60, 3)
    y = targets(make(), y)
    oracle.assert_identical(make().fit(X, y), make().fit(X.toarray(), y))


@each_kind
@pytest.mark.parametrize("shape", [(3000, 150), (120, 3000)])
def test_larger_sparse_input_gives_it_to_rounding(make, shape):
    X, y = documents(*shape, 3)
    X = sp.hstack([X, 1e6 + np.cos(np.arange(len(y)))[:, None]]).tocsr()
    one, other = (make(C=0.05, tol=1e-11, penalize_intercept=False) for _ in range(2))
    y = targets(one, y)
    np.testing.assert_allclose(one.fit(X, y).coef_, other.fit(X.toarray(), y).coef_, atol=1e-7)


@each_kind
def test_untidy_csr_is_read_as_its_matrix_and_left_alone(make):
    X, y = documents()
    y = targets(make(), y)
    parts = np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr
    halves = sp.csr_array(parts, X.shape)
    halves.indices, halves.indptr = halves.indices.astype(np.int64), halves.indptr.astype(np.int64)
    for part in halves.data, halves.indices, halves.indptr:
        part.flags.writeable = False
    oracle.assert_identical(make().fit(halves, y), make().fit(X, y))
    assert halves.nnz == 2 * X.nnz


def test_hashed_features_train_on_the_used_columns():
    X, y = documents()
    wide = sp.csr_array((X.data, X.indices * 1000, X.indptr), (len(y), 3_000_000))
    model = LinearSVC(tol=1e-10, warm_start=True).fit(wide, y)
    expected = LinearSVC(tol=1e-10).fit(X, y)
    np.testing.assert_allclose(model.coef_[:, ::1000], expected.coef_, atol=1e-8)
    assert np.count_nonzero(model.coef_) == np.count_nonzero(model.coef_[:, ::1000])
    assert model.fit(wide, y).n_iter_ == 0
