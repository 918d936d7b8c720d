"""Pipelines in ONNX, and our machines inside skl2onnx."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    KBinsDiscretizer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PowerTransformer,
    StandardScaler,
)

from tests.io.test_onnx import open_session
from tests.support.samples import blobs
from tests.support.saved_models import ALL_MACHINES
from widemargin import SVC, SVR, LinearSVC, io

# skl2onnx can lag behind scikit-learn, and then fails on import.
skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
TOLERANCES = {np.float32: 1e-4, np.float64: 1e-9}


def scores_of(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("machine", ALL_MACHINES)
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_a_pipeline_over_an_array(machine, dtype):
    X, y = blobs(3, features=4)
    inner = make_pipeline("passthrough", PCA(3), machine())
    model = make_pipeline(StandardScaler(), inner).fit(X, y)
    X = (1.1 * X).astype(dtype)
    predictions, scores = open_session(io.to_onnx(model, dtype=dtype)).run(None, {"X": X})
    np.testing.assert_allclose(predictions, model.predict(X), atol=TOLERANCES[dtype])
    np.testing.assert_allclose(scores, scores_of(model, X), atol=TOLERANCES[dtype])


def table_and_model(machine):
    X, y = blobs(3)
    table = pd.DataFrame(
        {
            "city": np.array(["Oslo", "São Paulo", "Lima"])[(y + (X[:, 1] > 1)) % 3],
            "length (cm)": np.where(X[:, 2] > 1, np.nan, X[:, 0]),
            "seconds": 1_700_000_000 + 128 * (1e4 * X[:, 1]).astype(int),
            "rooms": np.arange(len(y)) % 4,
            "id": [f"row {number}" for number in range(len(y))],
            "is_new": X[:, 2] > 0,
        }
    )
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="most_frequent"), encoder), ["city"]),
        (encoder, ["rooms"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["length (cm)"]),
        (MinMaxScaler(), ["seconds"]),
        ("passthrough", ["is_new"]),
    )
    return table, make_pipeline(columns, machine).fit(table, np.array(["a", "b", "c"])[y])


def feed(table, dtype):
    table = table.fillna({"city": ""})
    kinds = {name: object if name in ("city", "id") else dtype for name in table}
    return {name: table[[name]].to_numpy(kind) for name, kind in kinds.items()}


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_a_column_transformer_over_a_frame(kernel, dtype):
    table, model = table_and_model(SVC(kernel=kernel, probability=True, random_state=0))
    session = open_session(io.to_onnx(model, table.head(), dtype=dtype))
    table.loc[0, "city"], table.loc[1, "city"] = "Rome", np.nan
    predictions, scores, probabilities = session.run(None, feed(table, dtype))
    assert predictions.tolist() == model.predict(table).tolist()
    np.testing.assert_allclose(scores, model.decision_function(table), atol=TOLERANCES[dtype])
    np.testing.assert_allclose(probabilities, model.predict_proba(table), atol=TOLERANCES[dtype])

    inputs = feed(table.head(2), dtype)
    inputs["seconds"] = np.array([[np.nan], [1.7e9]], dtype)  # a column without an imputer
    assert [label in model.classes_ for label in session.run(None, inputs)[0]] == [False, True]


def test_text():
    texts = np.array(["red a fish", "blue fish, été", "red red 42", "don't été x_y"], object)
    model = make_pipeline(TfidfVectorizer(lowercase=False, ngram_range=(1, 2)), LinearSVC())
    model.fit(texts, [0, 1, 0, 1])
    _, scores = open_session(io.to_onnx(model, list(texts))).run(None, {"X": texts[:, None]})
    np.testing.assert_allclose(scores, model.decision_function(texts), atol=1e-6)
    with pytest.raises(ValueError, match="typical texts"):
        io.to_onnx(model)


@pytest.mark.parametrize(
    ("step", "dtype"),
    [
        (Binarizer(), np.float64),
        (KBinsDiscretizer(encode="onehot-dense"), np.float64),
        (PowerTransformer(), np.float32),
    ],
)
@pytest.mark.filterwarnings("ignore:The current default behavior, quantile_method")
def test_no_transformer_hides_a_nan(step, dtype):
    X, y = blobs()
    model, X = make_pipeline(step, SVC()).fit(X, y), X.astype(dtype)
    session, wanted = open_session(io.to_onnx(model, X, dtype=dtype)), model.predict(X)
    X[0, 1], wanted[0] = np.nan, np.iinfo(np.int64).min
    np.testing.assert_array_equal(session.run(None, {"X": X})[0], wanted)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_an_unknown_or_missing_category_gets_no_rank(dtype):
    table, _ = table_and_model(SVC())
    table, y = table[["city", "rooms"]].copy(), table["rooms"] % 2
    table.loc[2, "city"] = np.nan
    imputed = make_pipeline(OrdinalEncoder(), SimpleImputer())
    columns = make_column_transformer((imputed, ["city"]), (OrdinalEncoder(), ["rooms"]))
    model = make_pipeline(columns, SVC()).fit(table, y)
    session, wanted = open_session(io.to_onnx(model, table, dtype=dtype)), scores_of(model, table)
    table["rooms"], wanted[:2] = [np.nan, 7, *table["rooms"][2:]], np.nan
    np.testing.assert_allclose(session.run(None, feed(table, dtype))[1], wanted, atol=1e-4)


def test_transformers_that_would_change_the_scores_are_refused():
    X, y = blobs()
    table = pd.DataFrame({"seconds": 1.7e9 + 100 * X[:, 0], "id": 123_456_789 + y})
    scaled = make_pipeline(StandardScaler(), SVC()).fit(table, y)
    encoded = make_pipeline(
        make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["id"])), SVC()
    )
    for arguments in (scaled,), (scaled, table), (encoded.fit(table, y), table):
        with pytest.raises(ValueError, match=r"scores are off by .* dtype=np.float64"):
            io.to_onnx(*arguments)
        io.to_onnx(*arguments, dtype=np.float64)
    ranked = make_pipeline(make_column_transformer((OrdinalEncoder(), ["id"])), SVC())
    with pytest.raises(ValueError, match="scores are off by"):  # its table is of float32
        io.to_onnx(ranked.fit(table, y), table, dtype=np.float64)


def test_a_search():
    X, y = blobs()
    search = GridSearchCV(make_pipeline(StandardScaler(), SVR()), {"svr__C": [1, 2]}).fit(X, y)
    predictions, _ = open_session(io.to_onnx(search, dtype=np.float64)).run(None, {"X": X})
    np.testing.assert_allclose(predictions, search.predict(X), atol=1e-9)


def test_refusals():
    table, model = table_and_model(SVC())
    with pytest.raises(ValueError, match="Pass some of its rows"):
        io.to_onnx(model)
    table = table.rename(columns={"id": "scores"})
    with pytest.raises(ValueError, match="'scores' has the name of an output"):
        io.to_onnx(model.fit(table, table["rooms"]), table)
    X, y = blobs()
    X[0, 0] = np.nan
    with pytest.raises(ValueError, match="adds or drops columns"):
        io.to_onnx(make_pipeline(SimpleImputer(add_indicator=True), SVC()).fit(X, y))
    with pytest.raises(ValueError, match="target_opset=15"):
        skl2onnx.to_onnx(SVC().fit(X[1:], y[1:]), X[:1], target_opset=12)


@pytest.mark.filterwarnings("ignore:Attribute `prob[AB]_` was deprecated")  # skl2onnx reads them
@pytest.mark.parametrize("machine", ALL_MACHINES)
@pytest.mark.parametrize("classes", [2, 4])
def test_skl2onnx_gives_the_outputs_that_it_gives_for_scikit_learn(machine, classes):
    X, y = blobs(classes)
    model = make_pipeline(StandardScaler(), machine()).fit(X, y)
    twin = make_pipeline(model[0], io.to_sklearn(model[1]))
    if isinstance(twin[1], svm.SVC | svm.NuSVC):
        twin[1].probability = False  # skl2onnx takes the default, "deprecated", for True
    X = np.float32(1.1 * X)
    ours = open_session(skl2onnx.to_onnx(model, X[:1]))
    options = {id(twin[1]): {}}  # or it hands a LinearSVC an option that it lacks
    theirs = open_session(skl2onnx.to_onnx(twin, X[:1], options=options))
    assert [each.name for each in ours.get_outputs()] == [e.name for e in theirs.get_outputs()]
    first, *rest = zip(ours.run(None, {"X": X}), theirs.run(None, {"X": X}), strict=True)
    np.testing.assert_allclose(*first, atol=1e-3, strict=True)
    for mine, other in rest:
        shape = (len(X), classes) if machine is LinearSVC else other.shape  # it has one for two
        assert (mine.shape, mine.dtype) == (shape, other.dtype)
        scores = scores_of(model, X)
        np.testing.assert_allclose(mine[:, -1] if scores.ndim == 1 else mine, scores, atol=1e-4)


@pytest.mark.parametrize("labels", [[3, 5, 9], ["a", "b", "c"], [1.0, 2.0, 4.0]])
def test_skl2onnx_with_probabilities(labels):
    X, y = blobs(3)
    model = SVC(kernel="laplacian", probability=True, random_state=0).fit(X, np.take(labels, y))
    X = np.float32(X)
    predictions, by_label = open_session(skl2onnx.to_onnx(model, X[:1])).run(None, {"X": X})
    assert predictions.tolist() == model.predict(X).tolist()
    table = [[row[label] for label in labels] for row in by_label]
    np.testing.assert_allclose(table, model.predict_proba(X), atol=1e-6)
    X = np.float64(X)
    proto = skl2onnx.to_onnx(model, X[:1], options={"zipmap": False})
    np.testing.assert_allclose(open_session(proto).run(None, {"X": X})[1], model.predict_proba(X))


@pytest.mark.parametrize("machine", [SVC, LinearSVC])
@pytest.mark.parametrize("wrapper", [CalibratedClassifierCV, OneVsRestClassifier])
@pytest.mark.parametrize("classes", [2, 3])
def test_skl2onnx_builds_on_our_graph(machine, wrapper, classes):
    X, y = blobs(classes)
    model, X = wrapper(machine()).fit(X, y), np.float32(X)
    options = {"zipmap": False} | ({"raw_scores": True} if wrapper is OneVsRestClassifier else {})
    proto = skl2onnx.to_onnx(model, X[:1], options={id(model): options})
    predictions, probabilities = open_session(proto).run(None, {"X": X})
    np.testing.assert_array_equal(predictions.ravel(), model.predict(X))
    if wrapper is CalibratedClassifierCV:
        np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=1e-4)


def test_skl2onnx_knows_us_if_it_was_imported_first():
    code = """if True:
        import numpy as np, skl2onnx
        from widemargin import SVR
        print(skl2onnx.to_onnx(SVR().fit(np.eye(2), [0, 1]), np.eye(2)).graph.output[0].name)
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "variable\n"
