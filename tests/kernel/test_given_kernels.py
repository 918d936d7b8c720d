"""Precomputed and callable kernels."""

import pickle
import threading

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel
from sklearn.model_selection import cross_val_score

from tests.support import oracle, reference
from tests.support.samples import MACHINES, blobs, targets_for
from widemargin import SVC
from widemargin._estimators.base import examples_for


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


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("order", "CF")
def test_one_bad_entry_of_a_precomputed_matrix_is_found(dtype, order):
    X, y = blobs(3, 201)
    K = rbf(X, X) * (1 + 1e-6 * np.random.default_rng(0).normal(size=(603, 603)))
    K = np.asarray(K, dtype, order)
    trained = examples_for(SVC(kernel="precomputed"), K, y, None).X
    assert np.shares_memory(trained, K)
    for place in (0, 1), (602, 600), (5, 602), (301, 17):
        for change, cause in (1e-3, "symmetric"), (np.nan, "NaN"), (np.inf, "infinity"):
            spoilt = K.copy("K")
            spoilt[place] += change
            with pytest.raises(ValueError, match=cause):
                SVC(kernel="precomputed").fit(spoilt, y)


@pytest.mark.parametrize("rows", [10, 400])
def test_a_callable_runs_on_the_calling_thread_and_predicts_from_support_vectors(rows):
    X, y = blobs(3, rows)
    calls = []

    def kernel(A, B):
        calls.append((len(A), len(B), threading.get_ident()))
        return rbf(A, B)

    model = SVC(kernel=kernel, probability=True, n_jobs=4).fit(X, y)
    assert {thread for _, _, thread in calls} == {threading.get_ident()}
    assert rows > 10 or [call[:2] for call in calls] == [(30, 30)]
    model.predict(X[:1])
    calls.clear()
    model.predict(X[:7])
    assert [call[:2] for call in calls] == [(7, len(model.support_))]


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize(("classes", "clock"), [(2, None), (20, None), (3, 1e6)])
def test_no_value_is_asked_for_twice_but_in_the_checks(classes, clock, probability):
    X, y = blobs(classes, 1200 // classes)
    asked, calls = np.zeros((1200, 1200), int), []

    def kernel(A, B):
        calls.append(len(A) * len(B))
        if len(calls) > 4 and not (len(A) <= 64 and np.array_equal(A, B)):  # probes, the diagonal
            asked[np.ix_(A[:, 0], B[:, 0])] += 1
        return rbf(X[A[:, 0]], X[B[:, 0]])

    model = SVC(kernel=kernel, probability=probability, max_time=clock)
    model.fit(np.arange(1200)[:, None], y)
    assert asked.max() == 1
    assert sum(calls) < 1.1 * asked.size
    assert np.count_nonzero(np.array(calls) > 64 * 64) <= (50 if clock else 8)


@pytest.mark.parametrize("classes", [2, 8])
def test_the_cache_changes_no_bit_under_a_callable(classes):
    X, y = blobs(classes, 1040 // classes)

    def kernel(A, B):  # the same bits in any block
        return 1 / (1 + sum((A[:, [k]] - B[:, k]) ** 2 for k in range(3)))

    whole = SVC(kernel=kernel, probability=True).fit(X, y)
    for settings in {"n_jobs": 3}, {"cache_size": 0.001}, {"cache_size": 2}, {"max_time": 1e6}:
        oracle.assert_identical(whole, SVC(kernel=kernel, **settings).fit(X, y))


def whitened(A, B):
    return A @ np.linalg.inv(np.cov(B.T)) @ B.T


def test_a_small_fit_whose_values_depend_on_the_block_is_scikit_learns():
    (X, y), queries = blobs(4), blobs(4, seed=1)[0]
    params = {"kernel": whitened, "tol": 1e-9, "decision_function_shape": "ovo"}
    expected = svm.SVC(**params).fit(X, y).decision_function(queries)
    model = SVC(**params).fit(X, y)
    X[:] = 0  # the model has its own copy
    for copy in model, pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(copy.decision_function(queries), expected, atol=1e-4)


@pytest.mark.parametrize(
    "kernel",
    [
        whitened,
        lambda A, B: rbf(A - A.mean(axis=0), B),
        lambda A, B: rbf(A / B.max(), B / B.max()),
        lambda A, B: rbf(A, B) + (0.01 * np.eye(len(A)) if A is B else 0),
    ],
)
def test_a_large_fit_whose_values_depend_on_the_block_is_refused(kernel):
    X, y = blobs(4, 300)
    for order in np.arange(1200), np.random.default_rng(0).permutation(1200):
        with pytest.raises(ValueError, match="depend on the block"):
            SVC(kernel=kernel).fit(X[order], y[order])


@pytest.mark.parametrize("rows", [20, 300])
@pytest.mark.parametrize("seeded", [False, True])
def test_a_noisy_kernel_fits(rows, seeded):
    (X, y), generator = blobs(4, rows), np.random.default_rng(0)

    def noisy(A, B):
        rng = np.random.default_rng(0) if seeded else generator
        return rbf(A, B) + rng.normal(scale=1e-3, size=(len(A), len(B)))

    model = SVC(kernel=noisy).fit(X, y)
    assert model.fit_status_ == 0
    assert (model.predict(X) == SVC(kernel=rbf).fit(X, y).predict(X)).mean() > 0.97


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
@pytest.mark.parametrize("after", [0, 5])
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
