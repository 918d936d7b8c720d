import pickle

import joblib
import numpy as np
import pytest
import scipy.sparse as sp

from tests.support import oracle
from tests.support.samples import MACHINES, NATIVE_KERNELS, blobs, documents, targets_for
from widemargin import SVC, SVR


@pytest.mark.parametrize("kernel", NATIVE_KERNELS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("wide", [False, True])
def test_a_row_scores_the_same_alone_or_in_a_batch(kernel, classes, wide, isa):
    X, y = documents(140, classes=classes) if wide else blobs(classes, 35)
    X = abs(X)
    model = SVC(kernel=kernel, n_jobs=3).fit(X, y)
    together = oracle.scores(model, X)
    model.set_params(n_jobs=1)
    alone = np.vstack([oracle.scores(model, X[[row]]) for row in range(len(y))])
    np.testing.assert_array_equal(alone, together)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "laplacian"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("C", [1, 1e5])  # the larger takes the finer error bound
def test_predict_agrees_with_float64_right_at_the_boundary(kernel, classes, C, isa):
    X, y = blobs(classes, 100)
    model = SVC(kernel=kernel, C=C).fit(X, y)

    def exact(rows):
        values = model.decision_function(rows)
        return (values > 0).astype(int) if classes == 2 else values.round().argmax(axis=1)

    inside, outside = X[:100].copy(), X[-100:].copy()
    for _ in range(40):  # bisect toward the boundary, far below float32's resolution
        middle = (inside + outside) / 2
        same = exact(middle) == exact(inside)
        inside[same], outside[~same] = middle[same], middle[~same]
        np.testing.assert_array_equal(model.predict(middle), exact(middle))
    assert (exact(inside) != exact(outside)).sum() > 20


def test_far_rows_get_the_intercept_or_an_error():
    X, y = blobs()
    far = np.array([[1e200, 0, 0], [-1e30, 1e30, 0]])
    model = SVC().fit(X, y)
    np.testing.assert_array_equal(model.decision_function(far), model.intercept_.repeat(2))
    np.testing.assert_array_equal(model.predict(far), (model.intercept_ > 0).repeat(2))
    with pytest.raises(ValueError, match="overflow"):
        SVC(kernel="poly").fit(X, y).predict(far)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_model_without_support_vectors_is_a_constant(kernel, form):
    X, y = blobs()
    model = SVR(kernel=kernel, epsilon=5).fit(form(X), y)
    assert model.support_vectors_.shape == (0, 3)
    np.testing.assert_allclose(model.predict(X), 0.5)
    if kernel == "linear":
        np.testing.assert_array_equal(oracle.dense(model.coef_), np.zeros((1, 3)))


@pytest.mark.parametrize("machine", MACHINES)
def test_pickles_score_the_same_after_use(machine):
    X, y = blobs(3)
    model = machine().fit(X, targets_for(machine, y))
    expected = oracle.scores(model, X)
    np.testing.assert_array_equal(oracle.scores(pickle.loads(pickle.dumps(model)), X), expected)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_memory_mapped_model_works(kernel, form, tmp_path):
    X, y = blobs(3)
    model = SVC(kernel=kernel, probability=True, warm_start=True).fit(form(X), y)
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    np.testing.assert_array_equal(mapped.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(mapped.margin_, model.margin_)
    oracle.assert_optimal(mapped.fit(X, y), X, y)
