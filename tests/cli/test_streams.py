"""The command line in scripts: its start, its memory, compressed data, pipes and grid.py."""

import bz2
import gzip
import lzma
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from tests.cli.programs import MODULE, read
from tests.support.libsvm_tools import needs_libsvm, write_rows
from tests.support.processes import linux_only
from widemargin._cli import data

pytestmark = pytest.mark.usefixtures("files")
CODECS = {"gz": gzip, "bz2": bz2, "xz": lzma}


def run(*words, **options):
    return subprocess.run(words, capture_output=True, text=True, check=True, **options).stdout


def after(commands, expression):
    """What the expression prints, in a fresh interpreter that has run the commands."""
    code = f"""
import sys
from widemargin._cli import main
assert not any(main(command.split()) for command in {commands})
sys.stderr.write(f"\\n{{{expression}}}")"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return done.stderr.rpartition("\n")[2]


def script(command):
    path = shutil.which(f"widemargin-{command}", path=sysconfig.get_path("scripts"))
    assert path is not None
    return path


def results(ours, rows):
    ours(f"train -b 1 {rows} model")
    ours(f"train -s 3 {rows} svr")
    summaries = ours(f"predict {rows} svr values"), ours(f"predict -b 1 {rows} model out")
    return *summaries, ours(f"scale -y 0 1 {rows}"), *map(read, ["model", "out", "values"])


def test_small_narrow_files_need_no_slow_import():
    commands = ["scale rows", "train -v 3 rows", "train -b 1 rows m", "predict -b 1 test m out"]
    loaded = after(commands, "' '.join(sys.modules)").split()
    assert "widemargin._cli.predict" in loaded
    assert not {"sklearn", "scipy.sparse", "scipy.special", "joblib", "tqdm"} & set(loaded)


@linux_only
@pytest.mark.parametrize("command", ["scale -l 0 {}", "predict {} model out"])
def test_memory_does_not_grow_with_the_rows(command, ours):
    ours("train rows model")
    line = f"7 {' '.join(f'{index}:0' for index in range(1, 5))}\n"
    peaks = []
    for blocks in 3, 7:
        Path("many").write_text(line * (blocks * data.BLOCK_CHARACTERS // len(line)))
        peak = "open('/proc/self/status').read().split('VmHWM:')[1].split()[0]"
        peaks.append(1024 * int(after([command.format("many")], peak)))
    assert peaks[1] - peaks[0] < 4 * data.BLOCK_CHARACTERS  # all the rows would take 4 times that


@pytest.mark.parametrize("characters", [1, 200])
def test_the_size_of_a_block_changes_nothing(characters, ours, refused, monkeypatch):
    Path("rows").write_text(f"# note\n\n4\n{read('rows')}\n7 900:0.5")
    expected = results(ours, "rows")
    monkeypatch.setattr(data, "BLOCK_CHARACTERS", characters)
    assert results(ours, "rows") == expected
    Path("bad").write_text(read("rows") + "\n1 2")
    for command in "train bad model", "predict bad model out", "scale bad":
        assert "bad: line 66: " in refused(command)


def test_the_measures_of_targets_far_from_zero(ours):
    X = np.linspace(0, 1, 50)[:, None]
    write_rows(Path("rows"), X, y := 1.7e9 + np.sin(9 * X[:, 0]))
    ours("train -s 3 -g 5 rows model")
    squared = float(ours("predict rows model out").split()[-2])
    assert squared == pytest.approx(np.corrcoef(np.loadtxt("out"), y)[0, 1] ** 2, rel=1e-5)


@pytest.mark.parametrize("suffix", CODECS)
def test_compressed_data(suffix, ours, refused):
    packed = CODECS[suffix].compress(b"\xef\xbb\xbf" + Path("rows").read_bytes())
    Path(f"rows.{suffix}").write_bytes(packed)
    assert results(ours, f"rows.{suffix}") == results(ours, "rows")
    for damaged in packed[:-20], packed[:10] + b"\xff" * 40, b"1 1:1\n" * 9:
        Path(f"bad.{suffix}").write_bytes(damaged)
        for command in "train {} model", "predict {} model out", "scale {}":
            words = f"bad.{suffix}: it cannot be decompressed"
            assert words in refused(command.format(f"bad.{suffix}"))


def test_one_word_commands_read_standard_input(ours):
    assert run(script("scale"), "-", input=read("rows")) == ours("scale rows")
    assert run(script("train"), "-", "piped", input=read("rows")) == ours("train rows model")
    summary = run(script("predict"), "-", "piped", "got", input=read("test"))
    assert summary == ours("predict test model out")
    assert (read("piped"), read("got")) == (read("model"), read("out"))


def test_standard_input_from_the_middle_of_a_file(ours):
    Path("titled").write_text("title\n" + read("rows"))
    with open("titled", "rb", buffering=0) as file:
        file.readline()
        assert run(*MODULE, "scale", "-", stdin=file) == ours("scale rows")


@needs_libsvm
def test_libsvms_grid_search_runs_against_us():
    def search(program):
        grid = "-log2c", "2,2,1", "-log2g", "-2,8,10", "-v", "60", "-gnuplot", "null"
        command = shutil.which("svm-grid"), *grid, "-svmtrain", program, "rows"
        return run(sys.executable, *command, timeout=120)

    assert search(script("train")) == search(shutil.which("svm-train"))
