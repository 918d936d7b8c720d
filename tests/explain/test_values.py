"""widemargin.explain against the definition, and its properties at larger sizes."""

import math
import os
import signal
import threading

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn import preprocessing, svm
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from tests.support.processes import linux_only
from tests.support.samples import blobs, documents, noise
from tests.support.saved_models import ALL_MACHINES
from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, explain, io

PRODUCTS = ["rbf", "laplacian", "chi2"]


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def brute_force(function, X, background):
    """Each feature's weighted gain over all the coalitions that lack it; and the base."""
    features = X.shape[1]
    coalitions = np.arange(2**features)
    members = (coalitions[:, None] >> np.arange(features) & 1).astype(bool)
    mixed = np.where(members[:, None, None], X[None, :, None], background[None, None])
    worth = function(mixed.reshape(-1, features))
    worth = worth.reshape(*mixed.shape[:3], *worth.shape[1:]).mean(axis=2)
    values = []
    for j in range(features):
        without = coalitions[~members[:, j]]
        weights = [1 / (features * math.comb(features - 1, n)) for n in members[without].sum(1)]
        values.append(np.tensordot(weights, worth[without + 2**j] - worth[without], 1))
    return np.stack(values, axis=1), worth[0]


def assert_exact(model, X, background, form=np.asarray):
    explanation = explain(model, form(X), form(background))
    values, base = brute_force(lambda rows: outputs(model, form(rows)), X, background)
    np.testing.assert_allclose(explanation.values, values, rtol=0, atol=1e-9, strict=True)
    np.testing.assert_allclose(explanation.base_values, base, rtol=0, atol=1e-9, strict=True)
    return explanation


def assert_adds_up(model, X, background):
    explanation = explain(model, X, background)
    total = explanation.values.sum(axis=1) + explanation.base_values
    np.testing.assert_allclose(total, outputs(model, X), rtol=0, atol=1e-9)
    return explanation


@given(
    machine=st.sampled_from(ALL_MACHINES),
    kernel=st.sampled_from([*PRODUCTS, "linear"]),
    gamma=st.sampled_from([0.0, 1e-3, 0.1, 1, 30, 1e4]),
    features=st.integers(1, 9),
    classes=st.integers(2, 4),
    sizes=st.tuples(st.integers(1, 10), st.integers(1, 4)),
    levels=st.sampled_from([1, 3, 10**6]),
    form=st.sampled_from([np.asarray, sp.csr_array]),
    seed=st.integers(0, 1000),
)
def test_values_equal_brute_force(
    machine, kernel, gamma, features, classes, sizes, levels, form, seed
):
    rng = np.random.default_rng(seed)
    # Few levels make a row and the background agree in many features.
    X, rows, background = (
        rng.integers(levels + 1, size=(n, features)) / levels for n in (24, *sizes)
    )
    model = SVC() if machine is NuSVC else machine()  # random labels leave NuSVC no margin
    wanted = {"kernel": kernel, "gamma": gamma, "decision_function_shape": "ovo"}
    model.set_params(**{key: wanted[key] for key in wanted.keys() & model.get_params()})
    assert_exact(model.fit(form(X), np.arange(24) % classes), rows, background, form)


@pytest.mark.parametrize("kernel", PRODUCTS)
def test_every_instruction_set(kernel, isa):
    X, y = blobs(3, features=9)
    X = np.abs(X)
    model = NuSVC(kernel=kernel, gamma=0.4, decision_function_shape="ovo").fit(X, y)
    assert_exact(model, X[::7], X[1::20])


@pytest.mark.parametrize("kernel", PRODUCTS)
@pytest.mark.parametrize("gamma", [1e-4, 0.005, 0.05, 2])
def test_200_features(kernel, gamma):
    """The reference takes the 100 nodes that are always exact. The core takes fewer if it can."""
    X, y = blobs(rows=6, features=200)
    X = np.abs(X)
    model, background = SVR(kernel=kernel, gamma=gamma, C=10).fit(X, y), X[3:6] * 1.01
    explanation = assert_adds_up(model, X[:2], background)

    def factors(rows):
        x, s = rows[:, None], model.support_vectors_
        distances = {"rbf": (x - s) ** 2, "laplacian": abs(x - s), "chi2": (x - s) ** 2 / (x + s)}
        return np.exp(-gamma * distances[kernel])

    a, b = factors(X[:2])[:, None], factors(background)[None]
    expected = 0
    for node, weight in zip(*np.polynomial.legendre.leggauss(100), strict=True):
        mixed = b + (node + 1) / 2 * (a - b)
        expected += weight / 2 * (a - b) * mixed.prod(axis=-1, keepdims=True) / mixed
    expected = model.dual_coef_[0] @ expected.mean(axis=1)
    np.testing.assert_allclose(explanation.values, expected, rtol=0, atol=1e-11)


def test_threads_and_other_rows_change_no_bit():
    X, y = noise(200, 300)  # more tiles than one wave holds
    model = SVC(n_jobs=1).fit(X, y)
    values = assert_adds_up(model, X[:41], X[-2:]).values
    np.testing.assert_array_equal(
        explain(model.set_params(n_jobs=3), X[:41], X[-2:]).values, values
    )
    np.testing.assert_array_equal(explain(model, X[37:38], X[-2:]).values, values[37:38])


@pytest.mark.parametrize("kernel", [*PRODUCTS, "linear"])
def test_wide_sparse_rows_equal_dense_ones(kernel):
    X, y = documents(rows=30, classes=3)
    model = SVC(kernel=kernel, gamma=0.1, decision_function_shape="ovo").fit(X, y)
    rows = sp.vstack([X[:2], 0 * X[:1]], "csr")
    rows.eliminate_zeros()
    for background in X[5:9], rows[2:]:
        expected = explain(model, rows.toarray(), background.toarray()).values
        np.testing.assert_allclose(
            assert_adds_up(model, rows, background).values, expected, 0, 1e-12
        )


@pytest.mark.parametrize("machine", [SVR, LinearSVR, SVC, LinearSVC])
def test_several_targets_and_labels(machine):
    X, _ = blobs(features=4)
    model = machine().fit(X, X[:, 1:] > 0 if "SVC" in machine.__name__ else np.sin(X[:, 1:]))
    assert assert_exact(model, X[:3], X[-4:]).output_names == ["y0", "y1", "y2"]


def test_names_and_the_pairs_behind_the_votes():
    X, y = blobs(3)
    table, labels = pd.DataFrame(X, columns=list("abc")), np.array(["u", "v", "w"])[y]
    model = SVC().fit(table, labels)
    explanation = explain(model, table[:2], table)
    assert (explanation.feature_names, model.decision_function_shape) == (list("abc"), "ovr")
    assert explanation.output_names == ["u vs v", "u vs w", "v vs w"]
    np.testing.assert_array_equal(explanation.data, X[:2])
    model.set_params(decision_function_shape="ovo")
    np.testing.assert_array_equal(
        assert_adds_up(model, table[:2], table).values, explanation.values
    )
    linear = explain(LinearSVC().fit(X, labels).sparsify(), X[:2].tolist(), X)
    assert (linear.feature_names, linear.output_names) == (["x0", "x1", "x2"], ["u", "v", "w"])


@pytest.mark.parametrize(
    "step",
    [
        preprocessing.StandardScaler(copy=False),
        preprocessing.QuantileTransformer(n_quantiles=10),
        make_pipeline(SimpleImputer(), "passthrough", preprocessing.FunctionTransformer(np.tanh)),
        make_column_transformer((preprocessing.RobustScaler(), [3, 1])),
        make_column_transformer(
            (preprocessing.MinMaxScaler(), slice(2, 4)), remainder="passthrough"
        ),
    ],
)
@pytest.mark.parametrize("machine", [SVC, LinearSVR])
def test_steps_that_scale_each_column_alone(step, machine):
    X, y = blobs(features=4)
    assert_exact(make_pipeline(step, machine()).fit(X.copy(), y), X[:3], X[-3:])


def test_a_search_over_a_frame_with_an_id_and_a_timestamp():
    X, y = blobs()
    table = pd.DataFrame({"id": [f"r{i}" for i in range(40)], "when": 1.7e9 + 1e6 * X[:, 0]})
    table["size"] = X[:, 1]
    columns = make_column_transformer((preprocessing.StandardScaler(), ["size", "when"]))
    search = GridSearchCV(make_pipeline(columns, SVC()), {"svc__C": [1, 2]}).fit(table, y)
    explanation = assert_adds_up(search, table, table[::4])
    importance = np.abs(explanation.values).mean(axis=0)
    assert explanation.feature_names == ["id", "when", "size"]
    assert 0 == importance[0] < importance[2] < importance[1]
    # A ColumnTransformer takes its columns in any order, and does without those that it drops.
    for places in [2, 0, 1], [1, 2]:
        other = explain(search, table.iloc[:, places], table[::4])
        assert other.feature_names == list(table.columns[places])
        np.testing.assert_array_equal(other.values, explanation.values[:, places])


def test_a_linear_kernel_that_keeps_its_weights():
    X, y = blobs(4)
    X[:, 0] = 1.7e9 + 1e6 * X[:, 0]
    assert_exact(SVC(kernel="linear", decision_function_shape="ovo").fit(X, y), X[:3], X[-3:])


def test_a_column_of_text():
    X, y = blobs()
    table = pd.DataFrame({"size": X[:, 0], "grade": np.take(["low", "high"], y)})
    columns = make_column_transformer(
        (preprocessing.OrdinalEncoder(), ["grade"]), remainder="passthrough"
    )
    model = make_pipeline(columns, SVC()).fit(table, y)
    coded = columns.transform(table)
    wanted = assert_exact(model[-1], coded[:3], coded[-3:]).values[:, ::-1]
    np.testing.assert_array_equal(explain(model, table[:3], table[-3:]).values, wanted)
    model = make_pipeline(TfidfVectorizer(), SVC()).fit(table["grade"], y)
    with pytest.raises(ValueError, match="TfidfVectorizer is not"):
        explain(model, table["grade"], table["grade"])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("columns", [2, 5])
def test_a_libsvm_model_takes_any_width(kernel, columns, tmp_path):
    io.save_libsvm(SVC(kernel=kernel).fit(*blobs()), tmp_path / "model")
    X, _ = blobs(features=columns)
    assert_exact(io.load_libsvm(tmp_path / "model"), X[:3], X[-3:])


def test_no_support_vectors():
    X, y = blobs()
    assert not assert_exact(SVR(epsilon=9).fit(X, y), X[:2], X[:3]).values.any()


def test_the_progress_bar(capsys):
    X, y = blobs()
    explain(SVC().fit(X, y), X, X, verbose=True)
    assert "100%" in capsys.readouterr().err


@linux_only
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c(n_jobs):
    X, y = noise(5000, 100)  # most of an hour's work
    model = SVC(n_jobs=n_jobs).fit(X[:500], y[:500])
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        explain(model, X, X)


def test_refusals(monkeypatch):
    class Negated(SVR):
        def predict(self, X):
            return -super().predict(X)

    X, y = blobs()
    scaler = preprocessing.StandardScaler()
    for error, message, model in (
        (ValueError, "poly kernel", SVC(kernel="poly")),
        (ValueError, "sigmoid kernel", SVC(kernel="sigmoid")),
        (ValueError, "callable kernel", SVC(kernel=np.inner)),
        (ValueError, "PCA is not", make_pipeline(PCA(), SVC())),
        (ValueError, "Normalizer is not", make_pipeline(preprocessing.Normalizer(), SVC())),
        (ValueError, "twice", make_pipeline(make_column_transformer((scaler, [0, 0])), SVC())),
        (TypeError, "its own predict", Negated()),
        (TypeError, "widemargin model", svm.SVC()),
    ):
        with pytest.raises(error, match=message):
            explain(model.fit(X, y), X, X)
    with pytest.raises(NotFittedError):
        explain(SVC(), X, X)
    model = SVC().fit(X, y)
    for message, bad in (
        ("NaN", X * np.nan),
        ("features", X[:, :2]),
        ("0 sample", X[:0]),
        ("2D", X[0]),
    ):
        for arguments in (bad, X), (X, bad):
            with pytest.raises(ValueError, match=message):
                explain(model, *arguments)
    monkeypatch.setattr("widemargin._explain.explanation.MOST_VALUES", 100)
    with pytest.raises(ValueError, match="fewer rows at a time"):
        explain(model, X, X)
