"""LIBSVM's text models, against its own programs."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp

from tests.support import oracle
from tests.support.libsvm_tools import labelled, libsvm, needs_libsvm, write_rows
from tests.support.samples import MACHINES, blobs, documents, noise
from tests.support.saved_models import assert_same_model, fitted
from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, io

TYPES = [SVC, NuSVC, OneClassSVM, SVR, NuSVR]
KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]
LABELS = [[1, -1], [-1, 1], [0, 5], [5, 0], [7, -2, 30, 4]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def their_predictions(folder, X, *flags, precomputed=False):
    write_rows(folder / "test", X, np.zeros(len(X)), precomputed)
    libsvm("predict", *flags, "test", "model", "out")
    return np.loadtxt("out", skiprows=1 if flags else 0)


def rows_and_queries(kernel):
    (X, y), (queries, _) = labelled([7, -2, 4]), labelled([7, -2, 4], seed=1)
    return (X @ X.T, y, queries @ X.T) if kernel == "precomputed" else (X, y, queries)


@needs_libsvm
@pytest.mark.parametrize("machine", TYPES)
@pytest.mark.parametrize("kernel", KERNELS)
def test_we_read_their_models(machine, kernel, folder):
    X, y, queries = rows_and_queries(kernel)
    write_rows(folder / "rows", X, y, kernel == "precomputed")
    kinds = "-s", TYPES.index(machine), "-t", KERNELS.index(kernel)
    libsvm("train", *kinds, "-d", 2, "-r", 0.5, "rows", "model")
    model = io.load_libsvm("model")
    assert (type(model), model.kernel, model.fit_status_) == (machine, kernel, 0)
    expected = their_predictions(folder, queries, precomputed=kernel == "precomputed")
    np.testing.assert_allclose(model.predict(queries), expected, rtol=0, atol=1e-11)
    io.save(model, "ours")
    assert_same_model(io.load("ours"), model, queries)


@needs_libsvm
@pytest.mark.parametrize("machine", TYPES)
@pytest.mark.parametrize("kernel", KERNELS)
def test_they_read_our_models(machine, kernel, folder):
    X, y, queries = rows_and_queries(kernel)
    model = machine(kernel=kernel, degree=2, coef0=0.5, gamma=0.1).fit(X, y)
    io.save_libsvm(model, "model")
    theirs = their_predictions(folder, queries, precomputed=kernel == "precomputed")
    np.testing.assert_allclose(theirs, model.predict(queries), rtol=0, atol=1e-11)


@needs_libsvm
@pytest.mark.parametrize("labels", LABELS, ids=str)
@pytest.mark.parametrize("trainer", ["theirs", "ours", "ours in order"])
def test_probabilities_with_labels_in_any_order(labels, trainer, folder):
    X, y = labelled(labels)
    if trainer == "theirs":
        libsvm("train", "-b", 1, write_rows(folder / "rows", X, y), "model")
        model = io.load_libsvm("model")
        np.testing.assert_array_equal(model.predict(X), their_predictions(folder, X))
    else:
        model = SVC(probability=True, random_state=0).fit(X, y)
        io.save_libsvm(model, "model", label_order=None if trainer == "ours" else labels)
    theirs = their_predictions(folder, X, "-b", "1")[:, 1:]
    order = [int(word) for word in (folder / "out").read_text().split()[1 : 1 + len(labels)]]
    assert order == (labels if trainer == "ours in order" else model.label_order_.tolist())
    assert model.classes_.tolist() == sorted(labels)
    # They print 6 digits, and stop their iteration for more classes at 0.005 / classes.
    error = 1e-6 if len(labels) == 2 else 0.005
    np.testing.assert_allclose(model.predict_proba(X), theirs[:, np.argsort(order)], atol=error)


@needs_libsvm
def test_tied_votes_go_to_the_earlier_label_of_the_file(folder):
    X, _ = noise(100, features=4)
    labels = [4, 9, 1, 6, 2]
    libsvm("train", "-t", 0, write_rows(folder / "rows", X.round(3), labels * 20), "model")
    queries = 5 * noise(400, features=4, seed=1)[0]
    expected = their_predictions(folder, queries)
    model = io.load_libsvm("model")
    in_sorted_order = model.classes_[model.decision_function(queries).round().argmax(axis=1)]
    assert (in_sorted_order != expected).sum() > 5
    io.save(model, "ours")
    io.save_libsvm(model, "again")
    twins = io.load("ours"), io.load_libsvm("again"), pickle.loads(pickle.dumps(model))
    for twin in (model, *twins):
        np.testing.assert_array_equal(twin.predict(queries), expected)


@pytest.mark.parametrize(
    ("kind", "lines", "expected"),
    [
        ("c_svc", "label 3 8\nnr_sv 1 1\n", 8),
        ("c_svc", "label 8 3\nnr_sv 1 1\n", 3),
        ("one_class", "", -1),
    ],
)
def test_a_score_of_zero_goes_as_in_libsvm(kind, lines, expected, folder):
    header = f"svm_type {kind}\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 0\n{lines}"
    (folder / "model").write_text(f"{header}SV\n1 1:1\n-1 1:-1\n")
    assert io.load_libsvm("model").predict([[0.0]]) == [expected]


@needs_libsvm
@pytest.mark.parametrize("kernel", KERNELS[:4])
@pytest.mark.parametrize("kind", [0, 3])
@pytest.mark.parametrize("columns", [1, 3, 5, 9])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_any_number_of_columns(kernel, kind, columns, form, folder):
    rows = write_rows(folder / "rows", *labelled([7, -2, 4]))
    libsvm("train", "-s", kind, "-t", KERNELS.index(kernel), rows, "model")
    queries = blobs(3, features=columns, seed=2)[0].round(2) / 2
    queries[::2, 4:] = 0
    ours = io.load_libsvm("model").predict(form(queries))
    np.testing.assert_allclose(ours, their_predictions(folder, queries), rtol=0, atol=1e-11)


@pytest.mark.parametrize("spread", [1, 2**19])
def test_wide_sparse_models(spread):
    X, y = documents()
    X = sp.csr_array((X.data, X.indices * spread, X.indptr), (len(y), 3000 * spread))
    model = SVC(gamma=0.1).fit(X[:60], y[:60])
    io.save_libsvm(model, "model")
    scores = io.load_libsvm("model").decision_function(X)
    np.testing.assert_allclose(scores, model.decision_function(X), rtol=0, atol=1e-12)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("classes", [2, 4])
def test_the_round_trip_is_exact_far_from_the_origin(machine, classes):
    X, y = blobs(classes, features=7)
    model = machine().fit(X + 1e6, y)
    io.save_libsvm(model, "model")
    loaded = io.load_libsvm("model")
    for name in ("support_vectors_", "dual_coef_", "intercept_", "n_support_", "gamma_"):
        np.testing.assert_array_equal(oracle.dense(getattr(loaded, name)), getattr(model, name))
    np.testing.assert_array_equal(oracle.scores(loaded, X + 1e6), oracle.scores(model, X + 1e6))


def test_a_model_of_several_megabytes(folder):
    X, _ = noise(150, features=800)
    model = SVC().fit(X, np.arange(150) % 3)
    io.save_libsvm(model, "model", label_order=[1, 2, 0])
    assert (folder / "model").stat().st_size > 2**21
    loaded = io.load_libsvm("model")
    np.testing.assert_array_equal(loaded.support_vectors_.toarray(), model.support_vectors_)
    np.testing.assert_array_equal(loaded.dual_coef_.toarray(), model.dual_coef_)


def test_an_imported_model_is_an_ordinary_one_once_fitted_again():
    X, y = blobs(rows=1000)
    few = slice(970, 1100)
    model = SVC(
        probability=True,
        random_state=0,
    ).fit(X[few], y[few])
    io.save_libsvm(model, "model")
    loaded = io.load_libsvm("model")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), model.decision_function(X) > 0)
    assert_same_model(loaded.set_params(**model.get_params()).fit(X[few], y[few]), model, X)
    with pytest.raises(ValueError, match="features"):
        loaded.predict(X[:, :2])


@needs_libsvm
def test_the_noise_of_a_regressor_travels(folder):
    libsvm("train", "-s", 3, "-b", 1, write_rows(folder / "rows", *labelled([1, 2])), "model")
    model = io.load_libsvm("model")
    io.save_libsvm(model, "again")
    assert f"sigma={model.noise_scale_:g}" in libsvm("predict", "-b", 1, "rows", "model", "out")
    assert io.load_libsvm("again").noise_scale_ == model.noise_scale_


def test_the_density_marks_of_one_class_travel(folder):
    io.save_libsvm(fitted(OneClassSVM)[0], "model")
    marks = "prob_density_marks -4 -3 -2 -1 -0.5 0.5 1 2 3 4"
    text = (folder / "model").read_text().replace("\nSV\n", f"\n{marks}\nSV\n")
    (folder / "model").write_text(text)
    io.save_libsvm(pickle.loads(pickle.dumps(io.load_libsvm("model"))), "again")
    assert (folder / "again").read_text() == text


@needs_libsvm
@pytest.mark.parametrize(
    ("machine", "params"),
    [(SVR, {"epsilon": 100}), (SVC, {"class_weight": {1: 0}, "probability": False})],
)
def test_problems_without_support_vectors(machine, params, folder):
    model, X = fitted(machine, **params)
    io.save_libsvm(model, "model")
    np.testing.assert_array_equal(their_predictions(folder, X), model.predict(X))
    np.testing.assert_array_equal(io.load_libsvm("model").predict(X), model.predict(X))


def test_too_few_precomputed_columns_are_refused():
    model, K = fitted(SVC, kernel="precomputed")
    io.save_libsvm(model, "model")
    with pytest.raises(ValueError, match="X has 5 columns of kernel values"):
        io.load_libsvm("model").predict(K[:, :5])


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: b"# caf\xe9\n\n" + text.replace(b" ", b"\t ").replace(b"\n", b"\n\n") + b" ",
    ],
)
def test_a_model_that_went_through_an_editor(resave, folder):
    model, X = fitted(SVC)
    io.save_libsvm(model, "model")
    (folder / "edited").write_bytes(resave((folder / "model").read_bytes()))
    assert_same_model(io.load_libsvm("edited"), io.load_libsvm("model"), X)


@pytest.mark.parametrize(
    ("params", "labels", "words"),
    [
        ({"kernel": "laplacian"}, [0, 1], "laplacian kernel"),
        ({"kernel": "chi2"}, [0, 1], "chi2 kernel"),
        ({"kernel": np.inner}, [0, 1], "callable kernel"),
        ({}, ["1", "2"], "label '1'"),
        ({}, [0, 2**31], "label 2147483648"),
        ({"break_ties": True}, [0, 1, 2], "break_ties"),
        ({"probability": True, "class_weight": {1: 0}}, [0, 1, 2], "class that had no weight"),
    ],
)
def test_what_the_format_cannot_hold(params, labels, words, folder):
    X, y = labelled(labels)
    with pytest.raises(ValueError, match=f"cannot hold.*{words}"):
        io.save_libsvm(SVC(**params).fit(np.abs(X), y), "model")
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("machine", "params", "name", "value"),
    [
        (SVC, {}, "label_order", [0, 1, 1]),
        (SVC, {}, "noise_scale", 1.0),
        (SVC, {}, "row_numbers", range(1, 61)),
        (SVC, {"kernel": "precomputed"}, "row_numbers", range(60)),
        (SVR, {}, "label_order", [0, 1]),
        (SVR, {}, "noise_scale", np.nan),
    ],
)
def test_options_that_do_not_fit(machine, params, name, value, folder):
    with pytest.raises(ValueError, match=name):
        io.save_libsvm(fitted(machine, **params)[0], "model", **{name: value})
    assert not list(folder.iterdir())


@pytest.mark.parametrize("machine", [LinearSVC, LinearSVR])
def test_linear_machines_are_refused(machine):
    with pytest.raises(ValueError, match=f"cannot hold a {machine.__name__}"):
        io.save_libsvm(fitted(machine)[0], "model")
