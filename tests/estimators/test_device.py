"""The `device` parameter, as far as that needs no PyTorch. The rest is in tests/gpu."""

import pickle
import sys

import numpy as np
import pytest
import scipy.sparse as sp

from tests.support.processes import run_python
from tests.support.samples import MACHINES, blobs, targets_for
from widemargin import SVC, PathSearchCV, show_config
from widemargin._cli import main

X, y = blobs()


@pytest.fixture(autouse=True)
def no_pytorch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)


def test_nothing_imports_pytorch_until_a_gpu_is_asked_for():
    code = "SVC().fit(*blobs()).predict([[0, 1, 2]]); SVC(device='cuda'); print(*sys.modules)"
    assert not {"torch", "triton"} & set(run_python(code).split())


@pytest.mark.parametrize("machine", MACHINES)
def test_without_pytorch_the_error_names_the_extra(machine):
    model = machine().fit(X, targets_for(machine, y)).set_params(device="cuda")
    support = model.support_
    with pytest.raises(RuntimeError, match=r"widemargin\[gpu\]"):
        model.fit(X, targets_for(machine, y))
    with pytest.raises(RuntimeError, match=r"widemargin\[gpu\]"):
        model.predict(X)
    assert model.support_ is support


def test_the_other_interfaces_say_so_too(capsys):
    with pytest.raises(RuntimeError, match=r"widemargin\[gpu\]"):
        PathSearchCV(SVC(), {"device": ["cpu", "cuda"]}).fit(X, y)
    assert main(["train", "--device", "cuda", "rows"]) == 1
    assert "widemargin[gpu]" in capsys.readouterr().err
    show_config()
    assert "widemargin[gpu]" in capsys.readouterr().out


@pytest.mark.parametrize("device", ["gpu", "CUDA", "cuda:", "cuda:-1", "mps", "", 0, None])
def test_an_unknown_device(device):
    with pytest.raises(ValueError, match="device"):
        SVC(device=device).fit(X, y)


@pytest.mark.parametrize(
    ("kernel", "rows", "named"),
    [
        ("precomputed", X @ X.T, "precomputed"),
        (np.inner, X, "callable"),
        ("rbf", sp.hstack([X, sp.csr_array((len(X), 5000))]), "sparse input of at most 4,096"),
    ],
)
def test_what_a_gpu_cannot_take_is_refused_by_name(kernel, rows, named):
    model = SVC(kernel=kernel).fit(rows, y).set_params(device="cuda")
    with pytest.raises(ValueError, match=named):
        model.fit(rows, y)
    with pytest.raises(ValueError, match=named):
        model.predict(rows)


def test_a_stored_model_keeps_its_device_but_predicts_without_it():
    model = SVC().fit(X, y)
    expected = model.decision_function(X)
    opened = pickle.loads(pickle.dumps(model.set_params(device="cuda")))
    np.testing.assert_array_equal(opened.decision_function(X), expected)
    assert opened.device == "cuda"
    with pytest.raises(RuntimeError, match="PyTorch"):
        opened.fit(X, y)
