"""The collections that widemargin.distributed takes, what it refuses, and lazy prediction."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline

from tests.support.oracle import assert_identical, assert_optimal
from tests.support.partitioned import Reads, cut, fit, use_small_batches
from tests.support.processes import run_python
from tests.support.samples import blobs
from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, distributed

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

X, y = blobs(3, 60)
FEATURES = ["a", "b", "c"]
NAMES = np.array(["ash", "beech", "chestnut"])
FRAME = pd.DataFrame(X, columns=FEATURES).assign(label=NAMES[y], weight=1.0 + np.arange(180) % 3)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    use_small_batches(monkeypatch)


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_parquet_with_a_filter_that_empties_partitions(tmp_path, dtype):
    dd.from_pandas(FRAME.astype({"label": dtype}), 12).to_parquet(tmp_path)
    table, kept = (frame[frame.label != "beech"] for frame in (dd.read_parquet(tmp_path), FRAME))
    model = distributed.fit(SVC(), table[FEATURES], table.label, table.weight)
    assert model.feature_names_in_.tolist() == FEATURES
    assert_optimal(model, kept[FEATURES].to_numpy(), kept.label, kept.weight)
    predicted = distributed.predict(model, table[FEATURES]).compute()
    np.testing.assert_array_equal(predicted, model.predict(kept[FEATURES]))
    assert_identical(model, distributed.fit(SVC(), table[FEATURES], kept.label, kept.weight))
    assert not hasattr(fit(model, X, y), "feature_names_in_")


def test_zarr_cut_along_both_axes(tmp_path):
    da.from_array(X, (50, 2)).to_zarr(tmp_path / "X")
    da.from_array(y, 70).to_zarr(tmp_path / "y")
    model = distributed.fit(SVC(), da.from_zarr(tmp_path / "X"), da.from_zarr(tmp_path / "y"))
    assert_optimal(model, X, y)


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_matrix, sp.csc_array, sp.coo_matrix])
def test_sparse_chunks_cut_along_both_axes(form):
    chunks = da.from_array(X.clip(0), (50, 2)).map_blocks(form)
    model = distributed.fit(SVC(), chunks, y)
    assert sp.issparse(model.support_vectors_)
    assert_optimal(model, X.clip(0), y)
    np.testing.assert_array_equal(distributed.predict(model, chunks), model.predict(X.clip(0)))


@pytest.mark.parametrize("rows", [cut(X, 4), dd.from_pandas(FRAME[FEATURES], 4)], ids=type)
@pytest.mark.parametrize(
    "labels",
    [
        NAMES[y],
        NAMES[y].tolist(),
        FRAME.label,
        cut(NAMES[y], [100, 0, 80]),
        dd.from_pandas(FRAME.label, 7),
        dd.from_pandas(FRAME.label, 4),
    ],
    ids=type,
)
def test_y_is_matched_by_position_however_it_is_cut(rows, labels):
    model = distributed.fit(SVC(), rows, labels)
    assert model.classes_.tolist() == NAMES.tolist()
    assert_identical(model, fit(SVC(), X, y, lengths=4))


def test_arrays_of_unknown_length_and_one_weight_for_all():
    rows, labels, kept = cut(X), cut(y), X[:, 1] > -1
    mask = rows[:, 1] > -1
    model = distributed.fit(SVC(), rows[mask], labels[mask], 2.0)
    assert model.classes_.dtype == y.dtype
    assert_optimal(model, X[kept], y[kept], np.full(kept.sum(), 2))


def test_a_partition_without_weight():
    weights = 1.0 * (np.arange(len(y)) >= 36)
    assert_optimal(fit(SVC(), X, y, weights), X, y, weights)


def spoiled(values, value):
    values = values.astype(type(value))
    values[100] = value
    return cut(values)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((spoiled(X, np.inf), y), "partition 2: Input X contains infinity"),
        ((cut(X), spoiled(y, np.nan)), "partition 2: Input y contains NaN"),
        ((cut(X), spoiled(y, 0.5)), "partition 2: Unknown label type"),
        ((cut(X), y, spoiled(y, -2)), "partition 2: sample_weight must not be negative"),
        ((cut(X), y, spoiled(y, np.nan)), "partition 2: Input sample_weight contains NaN"),
        ((cut(X), y, 0 * y), "All sample weights are zero"),
        ((cut(X), 0 * y), "only one class"),
        ((cut(X), None), "y is None"),
        ((cut(X), y[1:]), "y has 179 rows, but X has 180"),
        ((cut(X), np.c_[y, y]), "not support several targets or labels"),
        ((cut(X), sp.csr_array(np.eye(3)[y])), "y has 3 columns"),
        ((cut(X), dd.from_pandas(FRAME[FEATURES], 2)), "y has 3 columns"),
        ((cut(X, [100, 80]), dd.from_pandas(FRAME.label, 2)), "0 rows, but y has 90"),
        ((cut(X[:0], 1), y[:0]), "X has no rows"),
        ((cut(X[:, 0]), y), "two dimensions"),
        ((dd.from_pandas(FRAME, 2), y), "could not convert string"),
        ((cut(X), cut(y, read=lambda n, part: NAMES[part] if n else part)), "mixed types"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_refused_and_nothing_is_lost(arguments, message):
    model = SVC().fit(*blobs(2, features=5))
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        distributed.fit(model, *arguments)
    assert pickle.dumps(model) == before


def test_data_that_changes_between_passes_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="changed between two passes"):
        distributed.fit(SVC(), cut(X, read=lambda _, part: rng.permutation(part)), y)


def test_a_warning_that_is_set_to_raise_leaves_the_estimator_unfitted():
    model = SVC(max_iter=1)
    with warnings.catch_warnings(action="error"), pytest.raises(ConvergenceWarning):
        fit(model, X, y)
    assert vars(model) == vars(SVC(max_iter=1))


@pytest.mark.parametrize(
    ("estimator", "error", "message"),
    [
        (NuSVC(), TypeError, "not support NuSVC"),
        (NuSVR(), TypeError, "not support NuSVR"),
        (OneClassSVM(), TypeError, "not support OneClassSVM"),
        (svm.SVC(), TypeError, r"not support SVC \(from sklearn\)"),
        (make_pipeline(SVC()), TypeError, "not support Pipeline"),
        (SVC(probability=True), ValueError, "probability=True"),
        (LinearSVC(probability=True), ValueError, "probability=True"),
        (SVR(kernel="precomputed"), ValueError, "kernel='precomputed'"),
        (SVC(kernel=np.inner), ValueError, "callable kernel"),
        (LinearSVC(penalty="l1"), ValueError, "penalty='l1'"),
        (LinearSVC(multi_class="crammer_singer"), ValueError, "multi_class='crammer_singer'"),
        (SVC(device="cuda"), ValueError, "device='cuda'"),
        (SVC(C=-1), ValueError, "'C' parameter"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_supported_is_refused_by_name_before_any_pass(estimator, error, message):
    reads = Reads()
    with pytest.raises(error, match=message):
        distributed.fit(estimator, cut(X, read=reads), y)
    assert reads.passes == 0


def test_data_in_memory_and_bad_budgets_are_refused():
    with pytest.raises(TypeError, match="Dask array or DataFrame, not ndarray"):
        distributed.fit(SVC(), X, y)
    for budget in 0, -1, None, np.nan:
        with pytest.raises(ValueError, match="support_budget must be"):
            fit(SVC(), X, y, support_budget=budget)


@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        SVC(decision_function_shape="ovo"),
        NuSVC(),
        SVR(),
        OneClassSVM(),
        LinearSVC(),
        LinearSVR(),
    ],
    ids=repr,
)
def test_prediction_is_lazy_and_equals_the_models_own(model):
    rows, labels = blobs(4, 25)
    model.fit(rows, labels)
    methods = [name for name in ("predict", "decision_function") if hasattr(model, name)]
    reads = Reads()
    chunks = cut(rows, [30, 0, 70], reads)
    lazy = [getattr(distributed, name)(model, chunks) for name in methods]
    expected = [getattr(model, name)(rows) for name in methods]
    assert reads.passes == 0
    assert model.n_jobs is None
    model.fit(-rows, labels)
    for result, values in zip(lazy, expected, strict=True):
        assert (type(result), result.shape, result.dtype) == (da.Array, values.shape, values.dtype)
        np.testing.assert_array_equal(result.compute(), values)


REORDERINGS = [lambda table: table.sort_values("b"), lambda table: table.set_index("key")]
KEYED = FRAME.assign(key=np.random.default_rng(0).permutation(len(FRAME)))


@pytest.mark.parametrize("reorder", REORDERINGS, ids=["sort_values", "set_index"])
def test_rows_in_another_order_are_refused(reorder):
    table = reorder(dd.from_pandas(KEYED, 4))
    for labels in FRAME.label, dd.from_pandas(FRAME.label, 7):
        with pytest.raises(ValueError, match="X and y have different indexes"):
            distributed.fit(SVC(), table[FEATURES], labels)
    with pytest.raises(ValueError, match="y and sample_weight have different indexes"):
        distributed.fit(SVC(), table[FEATURES], table.label, FRAME.weight)

    ordered = table.compute()
    for labels in table.label, ordered.label, ordered.label.values:
        model = distributed.fit(SVC(), table[FEATURES], labels)
        assert_optimal(model, ordered[FEATURES].to_numpy(), ordered.label)


@pytest.mark.parametrize(
    "prepare",
    [*REORDERINGS, lambda table: table, lambda table: table[table.label != "beech"]],
    ids=["sort_values", "set_index", "as it is", "empty partitions"],
)
def test_predictions_on_a_frame_keep_its_index(prepare):
    model, regressor = SVC().fit(FRAME[FEATURES], FRAME.label), SVR().fit(FRAME[FEATURES], y)
    table = prepare(dd.from_pandas(KEYED, 6))
    scores = distributed.decision_function(model, table[FEATURES])
    table["p"] = distributed.predict(model, table[FEATURES])
    table["q"] = distributed.predict(regressor, table[FEATURES])
    result, scores = table.compute(), scores.compute()
    assert result.index.equals(scores.index)
    assert result.p.tolist() == model.predict(result[FEATURES]).tolist()
    np.testing.assert_array_equal(result.q, regressor.predict(result[FEATURES]))
    np.testing.assert_array_equal(scores, model.decision_function(result[FEATURES]))


def test_prediction_fails_early_where_it_can():
    model = SVC().fit(FRAME[FEATURES], y)
    with pytest.raises(NotFittedError):
        distributed.predict(SVC(), cut(X))
    with pytest.raises(ValueError, match="has 2 features"):
        distributed.predict(SVC().fit(X, y), cut(X[:, :2]))
    with pytest.raises(ValueError, match="same order"):
        distributed.predict(model, dd.from_pandas(FRAME[FEATURES[::-1]], 2))
    with pytest.raises(ValueError, match="device='cuda'"):
        distributed.predict(SVC().fit(X, y).set_params(device="cuda"), cut(X))
    with pytest.raises(TypeError, match="not Pipeline"):
        distributed.predict(make_pipeline(model), cut(X))


def test_dask_is_optional():
    printed = run_python("""
        assert "dask" not in sys.modules
        sys.modules["dask"] = None
        try:
            import widemargin.distributed
        except ImportError as error:
            print(error)
    """)
    assert "widemargin[dask]" in printed
