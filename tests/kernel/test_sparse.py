import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import HashingVectorizer

from tests.support import hooks, oracle
from tests.support.samples import MACHINES, NATIVE_KERNELS, blobs, documents, targets_for
from widemargin import SVC, PathSearchCV
from widemargin._kernel.settings import Overrides

each_machine = pytest.mark.parametrize("machine", MACHINES)


def with_indices(X, dtype):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(dtype), X.indptr.astype(dtype)
    return X


def in_halves(X):
    """Each value stored twice, halved, and each row's columns in reverse."""
    X = sp.csr_matrix(X)
    order = np.lexsort((-X.indices, np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))))
    parts = X.data[order].repeat(2) / 2, X.indices[order].repeat(2), 2 * X.indptr
    halves = sp.csr_matrix(parts, X.shape)
    halves.has_canonical_format = True  # a stale flag must not be believed
    for part in (halves.data, halves.indices, halves.indptr):
        part.flags.writeable = False
    return halves


FORMATS = {
    "int32": lambda X: with_indices(X, np.int32),
    "int64": lambda X: with_indices(X, np.int64),
    "halves": in_halves,
    "csc halves": lambda X: in_halves(sp.csr_array(X).T).T,
    **{name: getattr(sp, name) for name in ("coo_array", "lil_matrix", "dok_array", "bsr_array")},
}


@each_machine
@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("wide", [False, True])
def test_any_format_gives_the_same_model(machine, form, wide):
    X, y = documents(60, 600, 3) if wide else blobs(3)
    y, given = targets_for(machine, y), FORMATS[form](X)
    plain, model = machine().fit(X, y), machine().fit(given, y)
    oracle.assert_identical(plain, model)
    assert sp.issparse(model.support_vectors_)
    assert sp.issparse(model.dual_coef_)
    np.testing.assert_array_equal(oracle.scores(plain, given), oracle.scores(model, X))
    np.testing.assert_array_equal(given.toarray(), oracle.dense(X))


@each_machine
@pytest.mark.parametrize("kernel", NATIVE_KERNELS)
@pytest.mark.parametrize("overrides", [Overrides(), Overrides(32, float32=True)])
def test_wide_data_reaches_the_dense_optimum(machine, kernel, overrides, isa):
    X, y = documents(150, 500)
    y, params = targets_for(machine, y), {"kernel": kernel, "gamma": 0.03, "tol": 1e-6}
    model = machine(**params, cache_size=0.01)
    oracle.assert_optimal(hooks.fit(model, X, y, overrides=overrides), X, y)
    queries = documents(20, 500, seed=1)[0]
    expected = oracle.scores(machine(**params).fit(X.toarray(), y), queries)
    for rows in (queries, queries.toarray()):
        np.testing.assert_allclose(oracle.scores(model, rows), expected, atol=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian"])
@pytest.mark.parametrize("stretch", [10**4, 10**9])
def test_a_vast_width_costs_nothing(kernel, stretch):
    def stretched(X):
        parts = X.data, X.indices.astype(np.int64) * stretch, X.indptr
        return sp.csr_array(parts, (X.shape[0], X.shape[1] * stretch))

    (X, y), queries = documents(classes=3), documents(30, seed=1)[0]
    params = {"kernel": kernel, "gamma": 0.05, "tol": 1e-8}
    model, plain = SVC(**params).fit(stretched(X), y), SVC(**params).fit(X, y)
    np.testing.assert_allclose(
        oracle.scores(model, stretched(queries)), oracle.scores(plain, queries), atol=1e-6
    )
    np.testing.assert_allclose(model.margin_, plain.margin_, rtol=1e-6)
    if kernel == "linear":
        np.testing.assert_array_equal(
            model.coef_.indices, plain.coef_.indices.astype(int) * stretch
        )
    assert SVC(kernel=kernel).fit(stretched(X), y).score(stretched(X), y) > 0.9


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_offset_column_in_wide_data_changes_nothing(kernel):
    X, y = documents()
    column = np.random.default_rng(0).integers(1, 9, (120, 1)) / 8
    plain, shifted = (sp.hstack([X, column + shift], "csr") for shift in (0, 1e7))
    params = {"kernel": kernel, "gamma": 0.1, "tol": 1e-8}
    np.testing.assert_allclose(
        SVC(**params).fit(shifted, y).decision_function(shifted),
        SVC(**params).fit(plain, y).decision_function(plain),
        atol=1e-6,
    )


@pytest.mark.parametrize("classes", [2, 5])
def test_the_linear_kernel_scores_text_by_its_weights(classes):
    X, y = documents(400, 12_000, classes)
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X[:250], y[:250])
    expected = (X @ model.coef_.T).toarray() + model.intercept_
    for rows in X, X.toarray():
        found = model.decision_function(rows).reshape(expected.shape)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-13)
    np.testing.assert_array_equal(model.predict(X)[-9:], model.predict(X[-9:]))


@pytest.mark.parametrize("classes", [2, 10])
def test_a_long_document_may_have_hashed_words_that_the_fit_never_saw(classes):
    rng, hashing = np.random.default_rng(0), HashingVectorizer(n_features=2**21)
    X = hashing.transform(" ".join(map(str, rng.integers(10, 1000, 60))) for _ in range(300))
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X, np.arange(300) % classes)
    long = hashing.transform([" ".join(map(str, range(900, 9000)))])
    expected = (long @ model.coef_.T).toarray() + model.intercept_
    np.testing.assert_allclose(model.decision_function(long).ravel(), expected[0], atol=1e-13)


def test_an_all_zero_matrix_gives_a_constant():
    X, y = sp.csr_array((30, 1000)), np.arange(30) % 3 == 0
    assert not SVC().fit(X, y).predict(X).any()


@pytest.mark.parametrize("part", ["indices", "indptr"])
@pytest.mark.parametrize(
    "model", [SVC(), PathSearchCV(SVC(), {"C": [1, 2]})], ids=["fit", "search"]
)
def test_a_bad_index_is_never_followed(model, part):
    X, y = documents()
    getattr(X, part)[3] = 10**8
    with pytest.raises(ValueError, match="ind"):
        model.fit(X, y)
