"""io.to_onnx, run in ONNX Runtime."""

import sys

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError

from tests.support import oracle
from tests.support.samples import MACHINES, NATIVE_KERNELS, blobs, documents, noise
from tests.support.saved_models import ALL_MACHINES, fitted
from widemargin import SVC, SVR, LinearSVC, io

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def open_session(model):
    proto = io.to_onnx(model)
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        proto.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def assert_runs_alike(model, X):
    X = oracle.dense(X).astype(np.float32)
    session = open_session(model)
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


def test_refusals(monkeypatch):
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
