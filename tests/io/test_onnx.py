"""io.to_onnx, run in ONNX Runtime."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError

from tests.support import oracle
from tests.support.samples import MACHINES, NATIVE_KERNELS, blobs, documents, noise
from tests.support.saved_models import ALL_MACHINES, fitted
from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, io
from widemargin._estimators.base import adopt, record_of

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format1"


def open_session(proto):
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        proto.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def assert_runs_alike(model, X, dtype=np.float32):
    X = oracle.dense(X).astype(dtype)
    session = open_session(io.to_onnx(model, dtype=dtype))
    expected = [model.predict(X), getattr(model, "decision_function", model.predict)(X)]
    expected += [model.predict_proba(X)] if hasattr(model, "predict_proba") else []
    names = [output.name for output in session.get_outputs()]
    assert names == ["predictions", "scores", "probabilities"][: len(expected)]
    for rows in (slice(None), slice(1), slice(0)):
        for ours, wanted in zip(session.run(None, {"X": X[rows]}), expected, strict=True):
            assert ours.shape == wanted[rows].shape
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(ours, wanted[rows], rtol=1e-9, atol=1e-9)
            else:
                assert ours.tolist() == wanted[rows].tolist()


def queries(columns=4):
    X = np.abs(blobs(4, features=columns, seed=1)[0])
    return X * (X > 0.3)


@pytest.mark.parametrize("machine", ALL_MACHINES)
@pytest.mark.parametrize("classes", [2, 4])
def test_every_machine(machine, classes):
    assert_runs_alike(fitted(machine, classes)[0], queries())


@pytest.mark.parametrize("machine", [SVC, SVR])
@pytest.mark.parametrize("kernel", NATIVE_KERNELS)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_every_kernel(machine, kernel, form):
    model, _ = fitted(machine, form=form, kernel=kernel, gamma=0.03, coef0=-0.3)
    assert_runs_alike(model, queries())


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("params", [{"probability": False}, {"fit_intercept": False}], ids=str)
def test_linear_variants(classes, params):
    model, _ = fitted(LinearSVC, classes, penalty="l1", C=0.1, **params)
    assert_runs_alike(model, 1000 * queries())
    assert_runs_alike(model.sparsify(), queries())


def test_a_precomputed_kernel():
    assert_runs_alike(*fitted(SVC, kernel="precomputed"))


@pytest.mark.parametrize("kernel", NATIVE_KERNELS)
def test_columns_that_no_support_vector_uses(kernel):
    X, y = documents()
    assert_runs_alike(SVC(kernel=kernel, gamma=0.1).fit(X[:40], y[:40]), X[40:60])


@pytest.mark.parametrize("gamma", [1.0, 1e5])
def test_data_far_from_the_origin_or_widely_spread(gamma):
    X, y = blobs()
    X = np.float32(X + 1e4)
    assert_runs_alike(SVC(gamma=gamma).fit(X, y), np.nextafter(X, 0))


@pytest.mark.parametrize(
    "params", [{}, {"break_ties": True}, {"decision_function_shape": "ovo"}], ids=str
)
def test_tied_votes(params):
    model = SVC(kernel="linear", **params).fit(noise(100, 4)[0], np.arange(100) % 5)
    assert_runs_alike(model, 5 * noise(400, 4, seed=1)[0])


@pytest.mark.parametrize("labels", [["é", "b"], [True, False], [2.0, -1.0], np.int8([4, 3])])
def test_labels(labels):
    X, y = blobs()
    assert_runs_alike(SVC().fit(X, np.take(labels, y)), X)


@pytest.mark.parametrize(
    ("machine", "params"),
    [(SVR, {"epsilon": 100}), *((m, {"class_weight": {0: 0}}) for m in (SVC, LinearSVC))],
)
def test_problems_without_support_vectors(machine, params):
    assert_runs_alike(*fitted(machine, **params))


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_libsvm_model_keeps_its_ways(machine, kernel, tmp_path):
    model, _ = fitted(machine, 4, kernel=kernel)
    order = [2, 0, 3, 1] if hasattr(model, "classes_") else None
    io.save_libsvm(model, tmp_path / "model", label_order=order)
    for columns in (2, 4, 6):
        assert_runs_alike(io.load_libsvm(tmp_path / "model"), queries(columns))


@pytest.mark.parametrize("machine", [SVR, NuSVR, LinearSVR])
@pytest.mark.parametrize("targets", [2, 3])
def test_several_targets(machine, targets):
    X, _ = blobs(features=4)
    assert_runs_alike(machine().fit(X, np.sin(X[:, :targets])), queries())


@pytest.mark.parametrize("machine", [SVC, NuSVC, LinearSVC])
@pytest.mark.parametrize("labels", [2, 3])
@pytest.mark.parametrize("probability", [False, True])
def test_an_indicator_matrix(machine, labels, probability):
    X, _ = blobs(features=4)
    indicators = (np.median(X, axis=0) < X)[:, :labels].astype(int)
    model = machine(probability=probability, random_state=0).fit(X, indicators)
    assert_runs_alike(model, X)


@pytest.mark.parametrize("name", ["svc_weighted", "nu_svc_weighted", "linear_svc_weighted"])
def test_a_format_1_model_predicts_its_most_probable_class(name):
    model = io.load(FORMAT_1 / f"{name}.wm")
    X = 2 * noise(2000, model.n_features_in_)[0]
    most_probable = model.classes_[model.predict_proba(X).argmax(axis=1)]
    assert_runs_alike(model, X, np.float64)
    np.testing.assert_array_equal(model.predict(X), most_probable)
    assert (model.set_params(probability=False).predict(X) != most_probable).any()
    assert_runs_alike(model, X, np.float64)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_linear_kernel_that_keeps_its_weights(form):
    X, y = blobs(4)
    X[:, 0] = 1.7e9 + 1e6 * X[:, 0]
    model = SVC(kernel="linear").fit(form(X), y)
    assert record_of(model).model.weights is not None
    assert_runs_alike(model, X, np.float64)


def test_float64_input_keeps_what_float32_rounds_away():
    X, y = blobs()
    assert_runs_alike(SVC(gamma=1).fit(X + 1e9, y), X + 1e9, np.float64)


def assert_flags_bad_rows(model, X, bad):
    X = X[:3].copy()
    X[1, -1] = bad
    predictions, *numbers = open_session(io.to_onnx(model, dtype=X.dtype)).run(None, {"X": X})
    expected = model.predict(X[::2]).astype(predictions.dtype)
    assert predictions[::2].tolist() == pytest.approx(expected.tolist())
    assert predictions.tolist()[1] not in list(getattr(model, "classes_", [-1, 1]))
    for values in numbers + [predictions] * (predictions.dtype.kind == "f"):
        assert np.isnan(values[1]).all()
        assert np.isfinite(values[::2]).all()


@pytest.mark.parametrize("machine", ALL_MACHINES)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_row_that_predict_refuses_gets_no_label(machine, bad):
    assert_flags_bad_rows(*fitted(machine), bad)


@pytest.mark.parametrize("labels", [["a", ""], [True, False], [2.0, -1.0], np.uint8([255, 0])])
def test_the_label_of_a_bad_row_is_no_class(labels):
    X, y = blobs()
    assert_flags_bad_rows(SVC().fit(X, np.take(labels, y)), X, np.nan)


def test_bad_values_that_the_formula_would_hide():
    assert_flags_bad_rows(*fitted(SVC, kernel="chi2"), -0.1)
    model, X = fitted(LinearSVC, penalty="l1", C=0.02)
    assert not model.coef_[:, -1].any()
    assert_flags_bad_rows(model.sparsify(), X, np.nan)


def test_an_unknown_kernel_is_not_exported_as_another():
    model, _ = fitted(SVR)
    record = record_of(model)
    unknown = replace(record.model, kernel=record.model.kernel._replace(name="matern"))
    with pytest.raises(ValueError, match="'matern' has no ONNX graph"):
        io.to_onnx(adopt(model, record._replace(model=unknown)))


def test_refusals(monkeypatch):
    class Negated(SVR):
        def predict(self, X):
            return -super().predict(X)

    with pytest.raises(TypeError, match="Negated has its own predict"):
        io.to_onnx(Negated().fit(*blobs()))
    with pytest.raises(ValueError, match="float32 or float64"):
        io.to_onnx(SVC().fit(*blobs()), dtype=int)
    with pytest.raises(NotFittedError):
        io.to_onnx(SVC())
    with pytest.raises(ValueError, match="callable"):
        io.to_onnx(SVC(kernel=np.inner).fit(*blobs()))
    monkeypatch.setattr("widemargin.io._onnx.graph.MOST_CONSTANT_BYTES", 100)
    with pytest.raises(ValueError, match="at most 2 GiB"):
        io.to_onnx(SVC().fit(*blobs()))
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="extra 'onnx'"):
        io.to_onnx(SVC().fit(*blobs()))
