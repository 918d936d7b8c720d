"""io.from_sklearn."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline

from tests.support import oracle
from tests.support.samples import CLASSIFIERS, MACHINES, blobs, noise
from tests.support.saved_models import ALL_MACHINES, assert_same_model
from widemargin import SVC, io

pytestmark = pytest.mark.filterwarnings("ignore:.*probability.*deprecated:FutureWarning")


def assert_predicts_alike(ours, theirs, X):
    for name in {"predict", "decision_function", "score_samples"} & set(dir(theirs)):
        mine, other = getattr(ours, name)(X), getattr(theirs, name)(X)
        assert (mine.shape, mine.dtype.kind) == (other.shape, other.dtype.kind)
        np.testing.assert_allclose(mine, other, rtol=1e-10, atol=1e-10, err_msg=name)


@pytest.mark.parametrize("machine", ALL_MACHINES)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_every_machine(machine, classes, form, tmp_path):
    X, y = blobs(classes)
    theirs = getattr(svm, machine.__name__)(tol=0.002, max_iter=10**6).fit(form(X), 3 - 2 * y)
    ours, queries = io.from_sklearn(theirs), form(blobs(classes, seed=1)[0])
    assert (type(ours), ours.tol) == (machine, 0.002)
    assert_predicts_alike(ours, theirs, queries)
    assert not np.shares_memory(ours.intercept_, theirs.intercept_)
    np.testing.assert_array_equal(ours.n_iter_, theirs.n_iter_)
    io.save(ours, tmp_path / "model")
    assert_same_model(io.load(tmp_path / "model"), ours, queries)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("kernel", ["linear", "poly", "sigmoid", "precomputed", np.inner])
def test_every_kernel(machine, kernel):
    (X, y), (queries, _) = blobs(3), blobs(3, seed=1)
    if kernel == "precomputed":
        X, queries = X @ X.T, queries @ X.T
    theirs = getattr(svm, machine.__name__)(kernel=kernel, degree=2, coef0=0.5)
    if hasattr(theirs, "nu"):
        theirs.nu = 0.7  # 0.5 leaves NuSVC no margin, and scikit-learn's outputs only nine digits
    ours = pickle.loads(pickle.dumps(io.from_sklearn(theirs.fit(X, y))))
    assert_predicts_alike(ours, theirs, queries)
    if kernel == "linear":
        np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)


@pytest.mark.parametrize("machine", CLASSIFIERS)
@pytest.mark.parametrize("classes", [2, 3])
def test_it_votes_even_with_probabilities(machine, classes):
    X, y = blobs(classes, rows=60)
    theirs = getattr(svm, machine.__name__)(probability=True, random_state=0).fit(X[30:], y[30:])
    ours, queries = io.from_sklearn(theirs), blobs(classes, rows=3000, seed=1)[0]
    assert (theirs.predict_proba(queries).argmax(axis=1) != theirs.predict(queries)).any()
    assert_predicts_alike(ours, theirs, queries)
    # scikit-learn stops its iteration at 0.005 / classes, even for two.
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries), 0, 0.01)


@pytest.mark.parametrize(
    "params", [{}, {"break_ties": True}, {"decision_function_shape": "ovo"}], ids=str
)
def test_tied_votes(params):
    theirs = svm.SVC(kernel="linear", **params).fit(noise(100, 4)[0], np.arange(100) % 5)
    assert_predicts_alike(io.from_sklearn(theirs), theirs, 5 * noise(400, 4, seed=1)[0])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "params",
    [{"multi_class": "crammer_singer"}, {"penalty": "l1", "fit_intercept": False}],
    ids=str,
)
def test_linear_variants(classes, params):
    X, y = blobs(classes)
    theirs = svm.LinearSVC(max_iter=10**6, tol=1e-8, random_state=0, **params).fit(X, y)
    ours = io.from_sklearn(theirs)
    assert_predicts_alike(ours, theirs, X)
    np.testing.assert_allclose(ours.margin_, clone(ours).fit(X, y).margin_, rtol=1e-3)


def test_a_score_of_zero():
    theirs = svm.SVC(kernel="linear").fit([[-1], [1]], [0, 1])
    assert io.from_sklearn(theirs).predict([[0]]) == theirs.predict([[0]])


def test_names_labels_and_margins():
    X, y = blobs()
    X, y = pd.DataFrame(X, columns=list("abc")), np.array(["no", "yes"])[y]
    ours = io.from_sklearn(svm.SVC(tol=1e-8).fit(X, y))
    assert (list(ours.feature_names_in_), list(ours.classes_)) == (list("abc"), ["no", "yes"])
    np.testing.assert_allclose(ours.margin_, SVC(tol=1e-8).fit(X, y).margin_, rtol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_no_support_vectors(form):
    X, y = blobs()
    theirs = svm.SVR(epsilon=100).fit(form(X), y)
    np.testing.assert_array_equal(io.from_sklearn(theirs).predict(X), theirs.intercept_[0])


def test_an_unfinished_fit_says_so_and_can_be_finished():
    X, y = blobs(3)
    with pytest.warns(ConvergenceWarning):
        ours = io.from_sklearn(svm.SVC(max_iter=2).fit(X, y))
    assert (ours.fit_status_, set(ours.report_.status)) == (1, {"max_iter"})
    oracle.assert_optimal(ours.set_params(max_iter=-1, warm_start=True).fit(X, y), X, y)


@pytest.mark.parametrize(("name", "kernel"), [("_gamma", "rbf"), ("_BaseLibSVM__Xfit", np.inner)])
def test_a_missing_private_name_is_an_error(name, kernel):
    theirs = svm.SVC(kernel=kernel).fit(*blobs())
    delattr(theirs, name)
    with pytest.raises(AttributeError, match=name):
        io.from_sklearn(theirs)


@pytest.mark.parametrize("name", ["_probA", "_probB"])
def test_missing_sigmoids_are_left_out_with_a_warning(name):
    X, y = blobs()
    theirs = svm.SVC(probability=True).fit(X, y)
    expected = theirs.decision_function(X)
    delattr(theirs, name)
    with pytest.warns(UserWarning, match="does not keep sigmoids") as caught:
        ours = io.from_sklearn(theirs)
    assert (caught[0].filename, hasattr(ours, "predict_proba")) == (__file__, False)
    np.testing.assert_allclose(ours.decision_function(X), expected, atol=1e-10)


def test_refusals():
    X, y = blobs(3)
    with pytest.raises(NotFittedError):
        io.from_sklearn(svm.SVC())
    with pytest.raises(TypeError, match="Pipeline"):
        io.from_sklearn(make_pipeline(svm.SVC()).fit(X, y))
    with pytest.raises(ValueError, match="class that had no weight"):
        io.from_sklearn(svm.SVC().fit(X, y, sample_weight=y > 0))
