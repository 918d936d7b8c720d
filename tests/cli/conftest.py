import shlex
from pathlib import Path

import pytest

from tests.support.libsvm_tools import labelled, write_rows
from widemargin._cli import main


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(Path("rows"), *labelled([7, -2, 4]))
    write_rows(Path("test"), *labelled([7, -2, 4], seed=1))


@pytest.fixture
def ours(capsys):
    """Runs a command that must succeed, and returns its output."""

    def run(command):
        status, (out, run.err) = main(shlex.split(command)), capsys.readouterr()
        assert status == 0, run.err
        return out

    return run


@pytest.fixture
def refused(capsys):
    """Runs a command that must fail in one line and change no file, and returns that line."""

    def run(command):
        before = {path: path.read_bytes() for path in Path().iterdir()}
        try:
            status = main(shlex.split(command))
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert (status != 0, out, err.count("\n")) == (True, "", 1)
        assert {path: path.read_bytes() for path in Path().iterdir()} == before
        return err

    return run
