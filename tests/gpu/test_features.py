"""Each feature on the device gives what it gives on the CPU."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support import oracle
from tests.support.libsvm_tools import labelled, write_rows
from tests.support.processes import run_python
from tests.support.samples import MACHINES, NATIVE_KERNELS, blobs, noise, targets_for
from tests.support.saved_models import fitted, outputs
from widemargin import SVC, SVR, LinearSVC, PathSearchCV, explain, io
from widemargin._cli import main
from widemargin._gpu import scorer, shapes


def assert_same_outputs(model, X, launches):
    expected = outputs(model.set_params(device="cpu"), X)
    for name, values in expected.items():
        launches.clear()
        found = getattr(model.set_params(device="cuda"), name)(X)
        np.testing.assert_allclose(found, values, rtol=1e-11, atol=1e-11, err_msg=name)
        assert launches


@pytest.mark.parametrize("machine", MACHINES)
def test_a_fit_sums_in_float32_and_rechecks_in_float64(machine, launches):
    X, y = blobs(2, 200)
    y = targets_for(machine, y)
    model = machine(device="cuda").fit(X, y)
    assert {(True, True), (True, False)} <= set(launches)
    oracle.assert_optimal(model, X, y)
    oracle.assert_identical(model, machine(device="cuda:0").fit(X, y))


@pytest.mark.parametrize("features", [4, 70])
def test_a_fit_that_leaves_the_cpu_its_small_calls(features, set_costs, launches):
    set_costs(shapes.Costs(1e9, call=5e4))
    X, y = noise(700, features)
    oracle.assert_optimal(SVC(C=0.03, device="cuda").fit(X, y), X, y)
    assert launches
    assert any(not sums for sums, _ in launches) == (features == 70)


@pytest.mark.parametrize("kernel", NATIVE_KERNELS)
@pytest.mark.parametrize(("machine", "form"), [(SVC, np.float32), (SVR, sp.csr_array)])
def test_predictions_are_the_cpus(machine, form, kernel, launches):
    assert_same_outputs(*fitted(machine, form=form, kernel=kernel, gamma=0.05), launches)


def test_prediction_in_several_slabs(launches, monkeypatch):
    X, y = noise(300)
    model = SVC().fit(X, y + (X[:, 0] > 1))
    monkeypatch.setattr(scorer, "BLOCK_VALUES", 70 * len(model.support_))
    assert_same_outputs(model, X, launches)
    assert len(launches) == 5


def test_rows_far_from_the_training_rows(launches):
    model, X = fitted(SVR)
    assert_same_outputs(model, X * np.logspace(0, 300, len(X))[:, None], launches)


def test_a_single_row_with_any_strides(launches):
    model, X = fitted(SVR)
    assert_same_outputs(model, X[::-1][:1], launches)


def test_a_libsvm_model_takes_rows_of_any_width(tmp_path, launches):
    model, X = fitted(SVR)
    io.save_libsvm(model, tmp_path / "model")
    for rows in X[:, :3], np.hstack([X, X]):
        assert_same_outputs(io.load_libsvm(tmp_path / "model"), rows, launches)


def test_a_model_without_support_vectors():
    X, y = blobs()
    assert SVR(epsilon=5, device="cuda").fit(X, y).predict(X) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (SVC(probability=True, random_state=0), lambda y: y),
        (SVC(), lambda y: np.column_stack([y > 0, y > 1])),
        (SVC(), lambda y: np.arange(len(y)) % 9),
        (SVR(), lambda y: np.column_stack([y, y**2])),
    ],
    ids=["probabilities", "labels", "classes", "targets"],
)
def test_several_problems(model, targets, launches):
    X, y = blobs(3, 10)
    expected = outputs(model.set_params(tol=1e-8).fit(X, targets(y)), X)
    model.set_params(device="cuda", n_jobs=3).fit(X, targets(y))
    assert launches
    for name, values in outputs(model, X).items():
        np.testing.assert_allclose(values, expected[name], atol=1e-6, err_msg=name)


def test_a_timestamp_column():
    X, y = blobs(2, 110)
    X[:, 1] = 1.7e9 + 60 * np.arange(len(X))
    oracle.assert_optimal(SVC(gamma=0.001, device="cuda").fit(X, y), X, y)


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_the_search(in_pipeline, launches, card):
    X, y = blobs(2, 20)

    def search(device, X):
        model, grid = SVC(tol=1e-6, device=device), {"svc__C" if in_pipeline else "C": [0.1, 3]}
        model = make_pipeline(StandardScaler(), model) if in_pipeline else model
        return PathSearchCV(model, grid, cv=2, refit=False).fit(X, y).cv_results_

    expected = search("cpu", X)["mean_test_score"]
    found = search("cuda", torch.tensor(X, device=card.place))["mean_test_score"]
    np.testing.assert_array_equal(found, expected)
    assert len(launches) >= 8  # a block and the scores, for each fold of each candidate


def test_the_command_line(tmp_path, monkeypatch, launches):
    monkeypatch.chdir(tmp_path)
    write_rows(Path("rows"), *labelled([7, -2, 4]))
    for device in "cpu", "cuda":
        for command in "train -e 1e-6 rows model", f"predict rows model {device}":
            launches.clear()
            assert main([*command.split(), "-q", "--device", device]) == 0
            assert bool(launches) == (device == "cuda")
    assert Path("cuda").read_text() == Path("cpu").read_text()


class OnlyDlpack:
    def __init__(self, tensor):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


@pytest.mark.parametrize("model", [SVC(device="cuda"), SVC(), LinearSVC()], ids=repr)
@pytest.mark.parametrize(
    "form",
    [torch.Tensor.cpu, torch.Tensor.requires_grad_, torch.Tensor.bfloat16, OnlyDlpack],
    ids=lambda form: form.__name__,
)
def test_tensors_and_dlpack_arrays(form, model, card):
    X, y = blobs()
    X, weights = np.float32((X * 8).round() / 8), 1 + y
    expected = model.fit(X, y, weights).decision_function(X)
    X, y, weights = (torch.tensor(each, device=card.place) for each in (X, y, weights))
    found = model.fit(form(X), y, weights).decision_function(form(X))
    assert type(found) is np.ndarray
    np.testing.assert_array_equal(found, expected)


def test_scores_margins_and_explanations_take_them_too(card):
    X, y = blobs()
    model, search = SVC().fit(X, y), PathSearchCV(SVC(), {"C": [1]}, cv=2).fit(X, y)
    given = [OnlyDlpack(torch.tensor(each, device=card.place)) for each in (X, y)]
    for method in model.score, model.slack, search.score, SVR().fit(X, y).score:
        np.testing.assert_array_equal(method(*given), method(X, y))
    found, expected = (explain(model, rows, rows).values for rows in (given[0], X))
    np.testing.assert_array_equal(found, expected)


def test_a_sparse_tensor_is_refused():
    X, y = blobs()
    with pytest.raises(ValueError, match="sparse tensor"):
        SVC(device="cuda").fit(torch.tensor(X).to_sparse(), y)


def test_a_model_predicts_on_a_machine_without_pytorch(tmp_path):
    model, X = fitted(SVC, probability=False, device="cuda")
    expected = model.decision_function(X)
    io.save(model, tmp_path / "model")
    (tmp_path / "pickle").write_bytes(pickle.dumps((model, X, expected)))
    run_python(
        f"""
        import pickle
        sys.modules["torch"] = None
        os.chdir({str(tmp_path)!r})
        pickled, X, expected = pickle.load(open("pickle", "rb"))
        for model in pickled, widemargin.io.load("model"):
            np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-11)
        """
    )
