"""Precomputed and callable kernels."""

import threading

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel
from sklearn.model_selection import cross_val_score

from tests.support import oracle, reference
from tests.support.samples import MACHINES, blobs, targets_for
from widemargin import SVC


def rbf(A, B):
    return reference.kernel("rbf", oracle.dense(A), oracle.dense(B), 0.3)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("rows", [15, 150])
def test_given_kernels_match_the_native_one(machine, rows):
    (X, y), queries = blobs(3, rows), blobs(3, seed=1)[0]
    y = targets_for(machine, y)
    expected = oracle.scores(machine(gamma=0.3, tol=1e-9).fit(X, y), queries)
    precomputed = machine(kernel="precomputed", tol=1e-9).fit(rbf(X, X), y)
    np.testing.assert_allclose(oracle.scores(precomputed, rbf(queries, X)), expected, atol=1e-5)
    for form in (np.asarray, sp.csr_array, pd.DataFrame, np.ndarray.tolist):
        model = machine(kernel=rbf, tol=1e-9).fit(form(X), y)
        np.testing.assert_allclose(oracle.scores(model, form(queries)), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "function"), [("laplacian", laplacian_kernel), ("chi2", chi2_kernel)]
)
def test_extra_kernels_are_scikit_learns(name, function):
    X, y = blobs(3)
    X = X.clip(0)
    K = function(X, gamma=0.4)
    np.testing.assert_allclose(
        oracle.scores(SVC(kernel=name, gamma=0.4, tol=1e-9).fit(X, y), X),
        oracle.scores(SVC(kernel="precomputed", tol=1e-9).fit(K, y), K),
        atol=1e-6,
    )


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_chi2_refuses_negative_values(form):
    X, y = blobs()
    with pytest.raises(ValueError, match="Negative"):
        SVC(kernel="chi2").fit(form(X), y)
    with pytest.raises(ValueError, match="Negative"):
        SVC(kernel="chi2").fit(abs(X), y).predict(form(X))


def test_precomputed_cross_validates_and_calibrates():
    X, y = blobs(3)
    params = {"probability": True, "random_state": 0, "tol": 1e-9}
    np.testing.assert_allclose(
        cross_val_score(SVC(kernel="precomputed", **params), rbf(X, X), y, scoring="neg_log_loss"),
        cross_val_score(SVC(gamma=0.3, **params), X, y, scoring="neg_log_loss"),
        atol=1e-5,
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda K: K[:, :-1], "square"), (np.triu, "symmetric"), (sp.csr_array, "Sparse")],
)
def test_a_bad_precomputed_matrix_is_named(spoil, cause):
    X, y = blobs()
    with pytest.raises(ValueError, match=cause):
        SVC(kernel="precomputed").fit(spoil(rbf(X, X)), y)


@pytest.mark.parametrize("rows", [10, 400])
def test_a_callable_gets_blocks_on_the_calling_thread_then_support_vectors(rows):
    X, y = blobs(3, rows)
    calls = []

    def kernel(A, B):
        calls.append((len(A), len(B), threading.get_ident()))
        return rbf(A, B)

    model = SVC(kernel=kernel, n_jobs=4).fit(X, y)
    assert {thread for _, _, thread in calls} == {threading.get_ident()}
    calls.clear()
    model.predict(X[:7])
    assert [call[:2] for call in calls] == [(7, len(model.support_))]


@pytest.mark.parametrize("wrap", [list, tuple, np.array, pd.Series, lambda w: [set(x) for x in w]])
def test_rows_may_be_any_objects(wrap):
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    words = ["abc", "abd", "bca", "cab", "dab", "xyz", "xyw", "zyx", "wxy", "yzw"]
    y = ["early"] * 5 + ["late"] * 5
    model = SVC(kernel=shared_letters, probability=True, random_state=0).fit(wrap(words), y)
    assert list(model.predict(wrap(["bad", "wzz"]))) == ["early", "late"]
    assert model.slack(wrap(words), y).max() < 0.01


@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt()])
@pytest.mark.parametrize("after", [0, 2])
def test_the_callables_exception_passes_through(error, after):
    calls = []

    def kernel(A, B):
        calls.append(1)
        if len(calls) > after:
            raise error
        return rbf(A, B)

    model = SVC(kernel=kernel)
    with pytest.raises(type(error)) as caught:
        model.fit(*blobs(3, 400))
    assert caught.value is error
    assert not hasattr(model, "support_")


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (lambda A, B: rbf(A, B) * np.nan, "NaN"),
        (lambda A, B: rbf(B, A), "shape"),
        (lambda A, B: 1.0, "shape"),
    ],
)
def test_the_callables_bad_values_are_named(kernel, cause):
    with pytest.raises(ValueError, match=cause):
        SVC(kernel=kernel).fit(*blobs(2, 600))
    with pytest.raises(ValueError, match=cause):
        SVC(kernel=kernel).fit(*blobs()).predict(np.zeros((1, 3)))
