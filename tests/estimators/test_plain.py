"""The usual forms of input skip scikit-learn's checks, and must fare just as they would in them."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from widemargin import SVC, SVR, LinearSVC
from widemargin._estimators import targets, validation

X = np.random.default_rng(0).integers(9, size=(24, 3)) / 1.0
Y = np.arange(24) % 3
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
WORDS = np.array(["one", "three", "two"])[Y]


def csr_with(part, place, value, dtype=np.float64):
    matrix = sp.csr_array(X + 9, dtype=dtype)
    getattr(matrix, part)[place] = value
    return matrix


USUAL_X = {
    "sparse": sp.csr_array(X),
    "array": X,
    "integers": X.astype(np.uint8),
    "booleans": X > 4,
    "half precision": X.astype(np.float16),
    "lists": X.tolist(),
    "list of float32 rows": list(X.astype(np.float32)),
    "frame": FRAME,
    "numbered frame": pd.DataFrame(X),
    "float32 frame": FRAME.astype(np.float32),
    "mixed frame": FRAME.astype({"a": bool, "b": np.int64}),
    "narrow mixed frame": FRAME.astype({"a": bool, "b": np.int8, "c": np.float32}),
}
OTHER_X = {
    "float32 sparse": sp.csr_array(X.astype(np.float32)),
    "sparse counts": sp.csr_array((4 * X).astype(np.int64)),
    "counts with a column too far": csr_with("indices", -1, 3, np.int64),
    "sparse vector": sp.csr_array(X[:, 0]),
    "unsorted columns": csr_with("indices", [3, 4], [1, 0]),
    "repeated column": csr_with("indices", 4, 0),
    "negative column": csr_with("indices", 3, -1),
    "column too far": csr_with("indices", -1, 3),
    "row too far": csr_with("indptr", 1, 10**6),
    "late first row": csr_with("indptr", 0, 1),
    "other order": FRAME[["b", "a", "c"]],
    "fewer columns": FRAME[["a", "b"]],
    "repeated name": FRAME.set_axis(["a", "a", "c"], axis=1),
    "mixed names": FRAME.set_axis(["a", 1, "c"], axis=1),
    "nullable": FRAME.astype("Int64"),
    "sparse frame": FRAME.astype(pd.SparseDtype(float, 0)),
    "dates": FRAME.assign(a=pd.Timestamp("2020-01-01")),
    "words": FRAME.assign(a=WORDS),
    "gap": FRAME.where(X[0, 0] != FRAME),
    "no rows": FRAME[:0],
    "no columns": FRAME[[]],
    "ragged": [[1.0], *X[1:].tolist()],
    "flat list": X[:, 0].tolist(),
    "complex lists": (X + 1j).tolist(),
}
USUAL_Y = {
    "whole floats": Y / 1.0,
    "list": Y.tolist(),
    "series": pd.Series(Y),
    "boolean series": pd.Series(Y > 0),
    "words": WORDS,
    "list of words": WORDS.tolist(),
    "series of words": pd.Series(WORDS),
    "categories": pd.Series(WORDS, dtype="category"),
}
OTHER_Y = {
    "fractions": Y / 2,
    "huge": Y * 1e300,
    "infinite": np.where(Y, Y, np.inf),
    "missing number": pd.Series(Y).where(Y > 0),
    "missing word": pd.Series(WORDS).where(Y > 0),
    "nullable": pd.Series(Y, dtype="Int64"),
    "numbered categories": pd.Series(Y, dtype="category"),
    "objects": Y.astype(object),
    "bytes": WORDS.astype(bytes),
    "all distinct": np.arange(24).astype(str),
    "column": Y[:, None].tolist(),
    "empty": [],
}


def outcome(call):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        try:
            result = [repr(value) for value in call()]
        except (TypeError, ValueError) as error:
            return repr(error)
    return result, [str(warning.message) for warning in seen]


def assert_same_under_the_full_checks(call, monkeypatch):
    quick = outcome(call)
    monkeypatch.setattr(validation, "plain_matrix", lambda *_, **__: None)
    for name in "plain_labels", "plain_numbers":
        monkeypatch.setattr(targets, name, lambda _: None)
    assert quick == outcome(call)


@pytest.mark.parametrize("form", USUAL_X | OTHER_X)
@pytest.mark.parametrize("seen", [None, "array", "frame"])
def test_x_is_read_as_the_full_checks_read_it(form, seen, monkeypatch):
    given = (USUAL_X | OTHER_X)[form]

    def call():
        model = SVC()
        if seen is not None:
            validation.check_matrix(model, USUAL_X[seen], reset=True)
        rows = validation.check_matrix(model, given, reset=seen is None)
        parts = (rows.data, rows.indices) if sp.issparse(rows) else ()
        return rows, *parts, model.n_features_in_, getattr(model, "feature_names_in_", None)

    assert_same_under_the_full_checks(call, monkeypatch)


@pytest.mark.parametrize("form", USUAL_Y | OTHER_Y)
@pytest.mark.parametrize("kind", [SVC, SVR])
def test_y_is_read_as_the_full_checks_read_it(form, kind, monkeypatch):
    def call():
        return [kind().fit(X, (USUAL_Y | OTHER_Y)[form]).predict(X)]

    assert_same_under_the_full_checks(call, monkeypatch)


@pytest.mark.parametrize("kind", [SVC, LinearSVC])
def test_the_usual_forms_need_none_of_the_full_checks(kind, monkeypatch):
    for module in targets, validation:
        monkeypatch.delattr(module, "validate_data")
    for rows in USUAL_X.values():
        for y in USUAL_Y.values():
            assert set(kind().fit(rows, y).predict(rows)) <= set(y)
