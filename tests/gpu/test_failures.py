"""What stops a call on the device leaves the estimator as it was, and says what to do."""

import os
import signal
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
import triton
from sklearn.exceptions import ConvergenceWarning

import widemargin
from tests.support import oracle
from tests.support.processes import run_python
from tests.support.samples import blobs
from widemargin import SVC, PathSearchCV
from widemargin._gpu import rows, tile


def assert_fit_fails(error, message, device="cuda"):
    X, y = blobs(3, 70)
    model = SVC(n_jobs=3).fit(X, y).set_params(device=device)
    before = dict(vars(model))
    with pytest.raises(error, match=message):
        model.fit(X, y)
    assert vars(model).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(model).items())


@pytest.fixture
def machine_with(monkeypatch):
    """Makes PyTorch report cards of these compute capabilities."""

    def install(*capabilities, build="13.0"):
        cards = [
            SimpleNamespace(
                name=f"Card {a}{b}", major=a, minor=b, multi_processor_count=9, total_memory=2**33
            )
            for a, b in capabilities
        ]
        monkeypatch.setenv("TRITON_INTERPRET", "0")
        assert not triton.knobs.runtime.interpret
        monkeypatch.setattr(torch.version, "cuda", build)
        monkeypatch.setattr(torch.cuda, "device_count", cards.__len__)
        monkeypatch.setattr(torch.cuda, "get_device_properties", cards.__getitem__)
        monkeypatch.setattr(torch.cuda, "current_device", int)
        monkeypatch.setattr(torch.cuda, "init", int)

    return install


def test_a_card_that_is_missing_or_too_old(machine_with):
    machine_with(build=None)
    assert_fit_fails(RuntimeError, "needs a CUDA build of PyTorch")
    machine_with()
    assert_fit_fails(RuntimeError, "finds 0 GPU.*nvidia-smi")
    machine_with((8, 0), (6, 1))
    assert_fit_fails(RuntimeError, "finds 2 GPU", "cuda:2")
    assert_fit_fails(RuntimeError, r"Card 61 is too old.* 7\.5 is needed", "cuda:1")


def test_an_old_triton(monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.1.0")
    assert_fit_fails(RuntimeError, r"Triton 3\.1\.0 is too old")


def test_show_config_lists_the_cards(machine_with, capsys):
    machine_with((8, 0), (6, 1))
    widemargin.show_config()
    shown = capsys.readouterr().out
    assert "cuda:0: Card 80, compute capability 8.0, 8 GiB\n  Card 61 is too old" in shown
    assert f"triton {triton.__version__}" in shown


def test_a_fork_after_cuda_has_started(machine_with, monkeypatch):
    start = torch.cuda.init
    machine_with((8, 0))
    monkeypatch.setattr(torch.cuda, "init", start)
    monkeypatch.setattr(torch.cuda, "_is_in_bad_fork", lambda: True)
    assert_fit_fails(RuntimeError, 'forked after CUDA had started.*"spawn"')


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a real card")
def test_a_real_fork():
    output = run_python(
        """
        X, y = blobs()
        model = SVC(device="cuda").fit(X, y)
        model.predict(X)
        if os.fork() == 0:
            for call in lambda: model.fit(X, y), lambda: model.predict(X):
                try:
                    call()
                except RuntimeError as error:
                    print(error, flush=True)
            os._exit(0)
        os.wait()
        """
    )
    assert output.count("forked after CUDA had started") == 2


@pytest.mark.parametrize(("owner", "name"), [(rows.DeviceRows, "of"), (tile.Tile, "evaluate")])
def test_too_little_memory(owner, name, monkeypatch, card):
    def exhaust(*_, **__):
        if card.memory > 0:
            torch.empty(2 * card.memory, dtype=torch.uint8, device=card.place)
        raise RuntimeError("CUDA error: out of memory")

    SVC(device="cuda").fit(*blobs())  # passes the check
    monkeypatch.setattr(owner, name, exhaust)
    assert_fit_fails(MemoryError, 'too little memory free.*device="cpu"')


def test_a_full_card_ends_a_search_and_does_not_pick_its_winner(monkeypatch):
    SVC(device="cuda").fit(*blobs())
    full = mock.Mock(side_effect=torch.OutOfMemoryError("CUDA out of memory"))
    monkeypatch.setattr(rows.DeviceRows, "of", full)
    with pytest.raises(MemoryError, match="too little memory free"):
        PathSearchCV(SVC(), {"device": ["cpu", "cuda"]}, cv=2).fit(*blobs())


def test_ctrl_c(monkeypatch):
    SVC(device="cuda").fit(*blobs())
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    evaluate, signals = tile.Tile.evaluate, [signal.SIGINT]

    def interrupted(*arguments):
        while signals:
            os.kill(os.getpid(), signals.pop())
        return evaluate(*arguments)

    monkeypatch.setattr(tile.Tile, "evaluate", interrupted)
    assert_fit_fails(KeyboardInterrupt, None)


def test_python_exits_cleanly_while_a_daemon_thread_fits():
    """PyTorch lets go of the GIL to free a tensor. Here that takes long enough to meet the exit."""
    run_python(
        """
        import torch
        from widemargin._gpu.sources import DeviceData

        X, y = noise(40, 70)
        SVC(device="cuda").fit(X[:20], y[:20])
        DeviceData.__del__ = lambda _: [torch.ones(1000).sum() for _ in range(100_000)]

        def fit_for_ever():
            while True:
                SVC(C=100, device="cuda").fit(X, y)

        threading.Thread(target=fit_for_ever, daemon=True).start()
        time.sleep(0.5)
        """
    )


def test_max_time_gives_a_model_that_a_warm_start_finishes():
    X, y = blobs(2, 110)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = SVC(max_time=1e-9, warm_start=True, device="cuda").fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    oracle.assert_optimal(model.set_params(max_time=None).fit(X, y), X, y)
