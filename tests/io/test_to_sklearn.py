"""io.to_sklearn."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from tests.io.test_from_sklearn import assert_predicts_alike
from tests.support.samples import CLASSIFIERS, MACHINES, blobs, noise
from tests.support.saved_models import ALL_MACHINES, fitted
from widemargin import SVC, SVR, LinearSVC, LinearSVR, OneClassSVM, io

pytestmark = pytest.mark.filterwarnings("ignore:.*probability.*deprecated:FutureWarning")


def without_probabilities(machine, *arguments, **params):
    params |= {"probability": False} if hasattr(machine(), "probability") else {}
    return fitted(machine, *arguments, **params)


@pytest.mark.parametrize("machine", ALL_MACHINES)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
def test_every_machine(machine, classes, form):
    ours, X = without_probabilities(machine, classes, form, tol=0.002)
    stored = pickle.dumps(io.to_sklearn(ours))
    theirs = pickle.loads(stored)
    assert b"widemargin" not in stored
    assert (type(theirs), theirs.tol) == (getattr(svm, machine.__name__), 0.002)
    assert_predicts_alike(ours, theirs, X * 1.1)
    assert_predicts_alike(ours, io.from_sklearn(theirs), X * 1.1)
    assert not np.shares_memory(io.to_sklearn(ours).intercept_, ours.intercept_)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("kernel", ["linear", "poly", "sigmoid", "precomputed"])
def test_every_kernel(machine, kernel):
    params = {"nu": 0.7} if hasattr(machine(), "nu") else {}
    ours, X = fitted(machine, kernel=kernel, degree=2, gamma=0.02, coef0=0.5, **params)
    theirs = io.to_sklearn(ours.set_params(kernel="rbf", degree=5))  # the fit counts, not these
    assert_predicts_alike(ours, theirs, X * 1.1)
    if kernel == "linear":
        np.testing.assert_allclose(theirs.coef_, ours.coef_, atol=1e-10)


@pytest.mark.parametrize("machine", CLASSIFIERS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_probabilities(machine, classes, form):
    ours, X = fitted(machine, classes, form)
    # scikit-learn stops its iteration at 0.005 / classes, even for two.
    np.testing.assert_allclose(io.to_sklearn(ours).predict_proba(X), ours.predict_proba(X), 0, 0.01)


@pytest.mark.parametrize(
    "params", [{}, {"break_ties": True}, {"decision_function_shape": "ovo"}], ids=str
)
def test_tied_votes(params):
    ours = SVC(kernel="linear", **params).fit(noise(100, 4)[0], np.arange(100) % 5)
    assert_predicts_alike(ours, io.to_sklearn(ours), 5 * noise(400, 4, seed=1)[0])


@pytest.mark.parametrize(
    ("machine", "params"),
    [(SVR, {"epsilon": 100}), *((m, {"class_weight": {0: 0}}) for m in (SVC, LinearSVC))],
)
def test_problems_without_support_vectors(machine, params):
    ours, X = without_probabilities(machine, **params)
    assert_predicts_alike(ours, io.to_sklearn(ours), X)


@pytest.mark.filterwarnings("error")
def test_names_are_kept_and_the_result_can_be_fitted_again():
    X, y = blobs()
    X, y = pd.DataFrame(X, columns=list("abc")), np.array(["no", "yes"])[y]
    theirs = io.to_sklearn(SVC(C=3, tol=1e-8).fit(X, y))
    assert (list(theirs.feature_names_in_), list(theirs.classes_)) == (list("abc"), ["no", "yes"])
    again = clone(theirs).fit(X, y)
    np.testing.assert_allclose(again.decision_function(X), theirs.decision_function(X), atol=1e-5)


def test_a_libsvm_model(tmp_path):
    ours, X = fitted(SVC)
    io.save_libsvm(ours, tmp_path / "model")
    assert_predicts_alike(ours, io.to_sklearn(io.load_libsvm(tmp_path / "model")), X)
    io.save_libsvm(ours, tmp_path / "model", label_order=[2, 0, 1])
    with pytest.raises(ValueError, match="label_order_"):
        io.to_sklearn(io.load_libsvm(tmp_path / "model"))


def test_a_model_that_scikit_learn_would_lose_in_rounding_is_refused():
    X, y = blobs()
    X[:, 1] += 1.7e9
    model = SVC(kernel="linear").fit(X, y)
    # As in format 1, which has no weights of its own.
    model._fitted = model._fitted._replace(model=replace(model._fitted.model, weights=None))
    with pytest.raises(ValueError, match="sums over the support vectors are off"):
        io.to_sklearn(model)


def test_refusals():
    X, y = blobs()
    stored = Path(__file__).parents[1] / "fixtures" / "format1" / "svc_weighted.wm"
    for message, model in (
        ("laplacian kernel", OneClassSVM(kernel="laplacian").fit(X)),
        ("chi2 kernel", fitted(SVR, kernel="chi2")[0]),
        ("callable kernel", SVC(kernel=np.inner).fit(X, y)),
        ("several outputs", SVR().fit(X, X)),
        ("several outputs", LinearSVR(fit_intercept=False).fit(X, X)),
        ("several outputs", LinearSVC().fit(X, X > 0)),
        ("LinearSVC cannot hold probabilities", fitted(LinearSVC)[0]),
        ("class that had no weight", fitted(SVC, class_weight={0: 0})[0]),
        ("most probable class", io.load(stored)),
    ):
        with pytest.raises(ValueError, match=message):
            io.to_sklearn(model)
    with pytest.raises(NotFittedError):
        io.to_sklearn(SVC())
