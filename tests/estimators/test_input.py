"""Forms of input that must work, and bad input that must be named."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from tests.support import oracle
from tests.support.samples import MACHINES, blobs, targets_for
from widemargin import SVC, SVR, LinearSVC, NuSVC, NuSVR

X, y = blobs(3)
X = X.astype(np.float32).astype(np.float64)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"x" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS = {
    "float32": lambda a: a.astype(np.float32),
    "big-endian": lambda a: a.astype(">f8"),
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "list": np.ndarray.tolist,
    "objects": lambda a: a.astype(object),
    "frame": lambda a: pd.DataFrame(a, columns=list("abc"), index=np.arange(len(a))[::-1]),
}


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_same_model(machine, form):
    targets, given = targets_for(machine, y), FORMS[form](X)
    plain, model = machine().fit(X, targets), machine().fit(given, targets)
    oracle.assert_identical(plain, model)
    np.testing.assert_array_equal(oracle.scores(model, given), oracle.scores(plain, X))


@pytest.mark.parametrize(
    "names",
    [
        np.array(["z", "é", "a"]),
        np.array(["z", "m", "a"], object),
        np.array([2**62 + 1, -5, 2**62]),
        np.array([7.0, -1.0, 3.0]),
        np.array([True, False, True]),
    ],
)
@pytest.mark.parametrize("wrap", [np.asarray, list, lambda a: pd.Series(a, dtype="category")])
def test_any_label_type(names, wrap):
    model = SVC().fit(X, wrap(names[y]))
    classes, indices = np.unique(names[y], return_inverse=True)
    np.testing.assert_array_equal(model.classes_, classes)
    np.testing.assert_array_equal(model.predict(X), classes[SVC().fit(X, indices).predict(X)])


def spoiled(array, value):
    array = array.astype(object if value is None else np.float64)
    array.flat[4] = value
    return array


@pytest.mark.parametrize(
    ("data", "labels", "cause"),
    [
        (spoiled(X, np.nan), y, "NaN"),
        (spoiled(X, np.inf), y, "infinity"),
        (X, spoiled(y, np.nan), "NaN"),
        (X, spoiled(y.astype(str), None), "missing labels"),
        (X, y + 0.5, "continuous"),
        (X, 0 * y, "one class"),
        (X[:, 0], y, "2D"),
        (X[:, :, None], y, "dim 3"),
        (X[:0], y[:0], "0 sample"),
        (X[:, :0], y, "0 feature"),
        (X, y[1:], "inconsistent numbers of samples"),
        (X, np.c_[y, y], "indicator matrix"),
        (X, None, "requires y"),
        (X * 1e200, y, "scale"),
        (X * 1e-200, y, "scale"),
    ],
)
def test_bad_data_is_named_and_changes_nothing(data, labels, cause):
    model = SVC().fit(FORMS["frame"](X), y)
    before = dict(vars(model))
    with pytest.raises(ValueError, match=cause):
        model.fit(data, labels)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


@pytest.mark.parametrize(
    ("machine", "name", "value"),
    [
        *[(SVC, "C", value) for value in (0, -1, np.nan, "1")],
        *[(SVC, "gamma", value) for value in (-1, np.inf, "large")],
        *[(SVC, "tol", value) for value in (0, np.inf)],
        *[(SVC, "degree", value) for value in (-1, 2.5, 2**40)],
        *[(SVC, "cache_size", value) for value in (0, "all")],
        (SVC, "kernel", "callable"),
        (SVC, "coef0", np.nan),
        (SVC, "n_jobs", 0),
        (SVC, "max_time", 0),
        (SVC, "max_iter", -2),
        (NuSVC, "nu", 0),
        (NuSVR, "nu", 1.5),
        (NuSVR, "C", np.inf),
        (SVR, "epsilon", -0.1),
    ],
)
def test_a_bad_parameter_is_named(machine, name, value):
    with pytest.raises(ValueError, match=f"'{name}' parameter"):
        machine(**{name: value}).fit(X, y)


@pytest.mark.parametrize(
    ("queries", "cause"),
    [(spoiled(X, np.nan), "NaN"), (X[:, :2], "3 features"), (X[0], "2D"), (X[:0], "0 sample")],
)
def test_bad_queries_are_named(queries, cause):
    with pytest.raises(ValueError, match=cause):
        SVC().fit(X, y).predict(queries)


def test_a_refit_forgets_the_old_column_names():
    assert not hasattr(SVC().fit(FORMS["frame"](X), y).fit(X, y), "feature_names_in_")


def test_the_model_does_not_share_the_callers_rows():
    rows = X.copy()
    model = SVC(C=1e-3).fit(rows, y)
    rows[:] = 0
    np.testing.assert_array_equal(model.support_vectors_, X[model.support_])


@pytest.mark.parametrize("machine", [SVC, LinearSVC])
@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_array])
def test_a_sparse_index_out_of_range_is_refused(machine, form):
    X, y = np.eye(4), [0, 0, 1, 1]
    bad = form(X)
    bad.indices[-1] = 4
    with pytest.raises(ValueError, match="must be < 4"):
        machine().fit(bad, y)
    with pytest.raises(ValueError, match="must be < 4"):
        machine().fit(X, y).predict(bad)


@pytest.mark.parametrize("form", ["float32", "fortran", "strided", "reversed", "unaligned"])
def test_a_large_array_in_any_form_gives_the_same_model(form):
    wide = np.random.default_rng(0).normal(size=(40, 14_001)).astype(np.float32).astype(np.float64)
    model, expected = (SVC().fit(rows, np.arange(40) % 2) for rows in (FORMS[form](wide), wide))
    np.testing.assert_array_equal(model.support_vectors_, wide[expected.support_])
    np.testing.assert_array_equal(model.dual_coef_, expected.dual_coef_)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [11, 14_001])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_value_is_found_anywhere(dtype, width, value, cause):
    for place in (0, 0), (20, 5), (-1, -1):
        rows = np.ones((41, width), dtype)
        rows[place] = value
        with pytest.raises(ValueError, match=f"Input X contains {cause}"):
            SVC(kernel="linear").fit(rows, np.arange(41) % 2, sample_weight=np.arange(41) % 20)


@pytest.mark.parametrize(
    "names",
    [
        np.array([-128, 0, 127], np.int8),
        np.array([-(2**63), 0, 2**63 - 1]),
        np.array([2**63 - 3, 2**63 - 2, 2**63 - 1]),
        np.array([1, 2**63, 2**64 - 1], np.uint64),
    ],
)
def test_integer_labels_keep_their_values_and_type(names):
    model = SVC().fit(X, names[y])
    np.testing.assert_array_equal(model.classes_, names, strict=True)
    np.testing.assert_array_equal(model.predict(X), names[SVC().fit(X, y).predict(X)])


def test_integer_labels_that_look_like_a_quantity_warn_as_a_list_does():
    X, seen = np.random.default_rng(0).normal(size=(30, 2)), []
    for y in np.arange(30), list(range(30)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            SVC().fit(X, y)
        seen.append([str(warning.message) for warning in caught])
    assert seen[0] == seen[1]
