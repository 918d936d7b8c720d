"""The command line, against LIBSVM's programs."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import widemargin
from tests.cli.programs import MODULE, read, theirs
from tests.support.libsvm_tools import labelled, needs_libsvm, write_rows
from widemargin import io
from widemargin._cli import main

CLEAN = b"1 1:0.5 3:-2e-05\n-1 2:1.25\n1 1:2 2:1\n-1 3:4\n"
pytestmark = pytest.mark.usefixtures("files")


@needs_libsvm
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-c 4 -g 0.5 -h 0 -m 10",
        "-w7 3 -w-2 0.25 -w+7 2",
        "-t 0 -q",
        "-t 1 -d 2 -r 1 -g 0",
        "-t 3 -g 0.05 -r -1e-1",
        "-s 1 -n 0.6",
        "-s 2 -n 0.3",
        "-s 3 -p 0.5 -c 2",
        "-s 4 -n 0.4",
        "-s 0 -n 0 -p -1",
        "-s 1 -c 0",
        "-s 3 -n 2",
    ],
)
def test_train_and_predict_agree_with_libsvm(flags, ours):
    ours(f"train -e 1e-7 {flags} --jobs 2 rows")
    theirs(f"train -e 1e-7 {flags} rows their.model")
    mine, other = io.load_libsvm("rows.model"), io.load_libsvm("their.model")
    assert mine.get_params() == pytest.approx(other.get_params())
    assert re.findall("label.*", read("rows.model")) == re.findall("label.*", read("their.model"))
    np.testing.assert_allclose(mine.dual_coef_.toarray(), other.dual_coef_.toarray(), atol=2e-3)
    np.testing.assert_allclose(mine.intercept_, other.intercept_, atol=1e-4)
    for model in ("rows.model", "their.model"):
        assert ours(f"predict test {model} out") == theirs(f"predict test {model} their.out")
        np.testing.assert_allclose(np.loadtxt("out"), np.loadtxt("their.out"), atol=1e-11)


@needs_libsvm
@pytest.mark.parametrize("labels", [[-1, 1], [2, 1], [1, 2]])
def test_probabilities(labels, ours):
    write_rows(Path("rows"), *labelled(labels))
    ours("train -b 1 rows model")
    theirs("train -b 1 rows their.model")
    assert re.findall("label.*", read("model")) == re.findall("label.*", read("their.model"))
    assert ours("predict -b 1 rows model out") == theirs("predict -b 1 rows model their.out")
    assert read("out") == read("their.out")
    ours("predict rows model out")
    theirs("predict rows model their.out")
    assert read("out") == read("their.out")


@needs_libsvm
def test_the_noise_of_a_regressor(ours):
    ours("train -s 3 -b 1 rows model")
    theirs("train -s 3 -b 1 rows their.model")
    assert ours("predict -b 1 test model out") == theirs("predict -b 1 test model out")
    scales = [io.load_libsvm(name).noise_scale_ for name in ("model", "their.model")]
    assert scales[0] == pytest.approx(scales[1], rel=0.15)  # the folds differ


@needs_libsvm
@pytest.mark.parametrize("flags", ["", "-s 2", "-s 3"])
def test_leave_one_out_agrees_with_libsvm(flags, ours):
    command = f"train -q -v 60 -e 1e-7 {flags} rows"
    mine, other = (re.split(r" = |%?\n", run(command)) for run in (ours, theirs))
    assert mine[::2] == other[::2]
    np.testing.assert_allclose(np.float64(mine[1::2]), np.float64(other[1::2]), rtol=1e-4)
    assert not Path("rows.model").exists()


@needs_libsvm
def test_a_precomputed_kernel_on_shuffled_and_repeated_rows(ours):
    X, y = labelled([7, -2, 4])
    write_rows(Path("gram"), X @ X.T, y, precomputed=True)
    lines = read("gram").splitlines(keepends=True)
    Path("some").write_text("".join(lines[:10:-2] + lines[30:34]))
    ours("train -t 4 -e 1e-7 some model")
    theirs("train -t 4 -e 1e-7 some their.model")
    assert ours("predict gram model out") == theirs("predict gram their.model their.out")
    assert read("out") == read("their.out")
    assert "Cross Validation" in ours("train -t 4 -v 3 some")


@needs_libsvm
@pytest.mark.parametrize("columns", [2, 7])
def test_a_test_file_of_another_width(columns, ours):
    X, y = labelled([7, -2, 4], seed=1)
    write_rows(Path("test"), np.hstack([X, X])[:, :columns], y)
    ours("train rows model")
    assert ours("predict test model out") == theirs("predict test model their.out")
    assert read("out") == read("their.out")


def test_indices_are_never_guessed(ours):
    Path("rows").write_text("1 1:1\n2 2:1\n")
    Path("test").write_text("2 2:1\n")
    ours("train rows model")
    assert ours("predict test model out") == "Accuracy = 100% (1/1) (classification)\n"


@needs_libsvm
@pytest.mark.parametrize("flags", ["", "-l 0", "-l -2.5 -u 3 -y -1 1"])
@pytest.mark.parametrize("columns", [2, 6, 9])
def test_scale_agrees_with_libsvm_byte_for_byte(flags, columns, ours):
    X, y = labelled([7, -2, 4])
    write_rows(Path("rows"), np.column_stack([np.ones(len(y)), X, np.abs(X[:, 1])]), y)
    write_rows(Path("test"), np.hstack([X, X, X])[:, :columns], y + 0.1)
    assert ours(f"scale {flags} -s range rows") == theirs(f"scale {flags} -s their.range rows")
    assert read("range") == read("their.range")
    assert ours("scale -r range test") == theirs("scale -r range test")
    assert "no range" in ours.err


def test_a_range_file_typed_by_hand(ours):
    Path("rows").write_text("1 1:1 2:5\n")
    Path("range").write_bytes(b"\xef\xbb\xbfx\r\n0\t1\r\n\r\n1 0 4 # age\r\n2 0 10")
    assert ours("scale -r range rows") == "1 1:0.25 2:0.5 \n"


def test_huge_indices_need_no_huge_arrays(ours):
    Path("rows").write_text("1 5:2\n2 2000000000:4\n")
    assert ours("scale -l 0 rows") == "1 5:1 \n2 2000000000:1 \n"
    ours("train -g 1 rows model")
    assert "100%" in ours("predict rows model out")


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b" ", b"\t"),
        CLEAN.replace(b" ", b"  ").replace(b"\n", b" \n "),
        CLEAN.rstrip(),
        b"# caf\xe9, 1:2\n\n" + CLEAN.replace(b"\n", b" # note\n\n"),
        b"+" + CLEAN.replace(b"e-", b"E-").replace(b"-1 2", b"-1.0 1:0 2"),
        CLEAN.replace(b"1 1:", b"1 qid:3 1:"),
    ],
)
def test_files_as_people_save_them(content, ours):
    def results(content):
        Path("rows").write_bytes(content)
        ours("train rows model")
        return read("model"), ours("predict rows model out"), read("out"), ours("scale rows")

    assert results(content) == results(CLEAN)


@pytest.mark.parametrize(
    "command", ["train bad model", "predict bad model out", "scale -s out bad"]
)
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"label,a,b\n1,2,3\n", "line 1: this looks like CSV"),
        (b"1;2,5;3\n", "line 1: this looks like CSV"),
        (b"1 2.5 3\n", "line 1: '2.5' is not index:value"),
        (b"# note\n\n1 1:2,5\n", "line 3: '1:2,5' is not index:value"),
        (CLEAN + b"1 -1:1 1:2\n", "line 5: index -1 is negative"),
        (CLEAN + b"1:1 2:2\n", "line 5: the label is missing"),
        (CLEAN + b"1 1:1e999\n", "line 5: a value is NaN or infinite"),
        ("1 1:\N{MINUS SIGN}2\n".encode(), r"line 1: '1:\xe2\x88\x922' (with an invisible or non"),
        (CLEAN + b"1 2:1 1:2\n", "line 5: index 1 follows 2"),
        (CLEAN + b"1 2:1 2:2\n", "line 5: index 2 follows 2"),
        (CLEAN + b"1 3000000000:1\n", "line 5: index 3000000000 is too large"),
        (CLEAN + b"\n1 1:nan\n", "line 6: a value is NaN"),
        (CLEAN + b"inf 1:1\n", "line 5: the label is NaN or infinite"),
        (b"cat 1:1\n", "line 1: the label 'cat' is not a number"),
        (b"1,2 1:1\n", "line 1: the label '1,2' is not a number"),
        (CLEAN.decode().encode("utf-16"), "line 1: this is not UTF-8"),
        (gzip.compress(CLEAN, mtime=0), "line 1: this is not UTF-8"),
        (b"\n# nothing\n", "the file has no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_data_file(command, content, words, ours, refused):
    ours("train rows model")
    Path("out").write_text("old")
    Path("bad").write_bytes(content)
    assert f": bad: {words}" in refused(command)


@pytest.mark.parametrize(
    ("command", "content", "words"),
    [
        ("train missing", "", "missing: No such file"),
        ("train rows nowhere/model", "", "nowhere/model: its folder does not exist"),
        ("train rows .", "", ".: it is a folder"),
        ("train rows rows", "", "rows: it is an input"),
        ("train bad", "1 1:1\n1 1:2\n", "bad: there is only one class"),
        ("train bad", "1 1:1\n1.5 1:2\n", "bad: line 2: a class label must be"),
        ("train bad", "1\n2\n", "bad: no row has a feature"),
        ("train -s 1 -n 0.9 bad", "1 1:1\n2 1:2\n2 1:3\n", "bad: nu=0.9 is infeasible"),
        ("train -t 4 rows", "", "rows: line 1: with -t 4, a row starts with 0:serial_number"),
        ("train -t 4 bad", "1 0:1 1:1 2:0\n2 0:2 1:0\n", "bad: line 2: a precomputed kernel"),
        ("train -s 1 -n 0.9 -v 2 bad", "1 1:1\n2 1:2\n2 1:3\n", "bad: nu=0.9 is infeasible"),
        ("train -s 3 -v 2 bad", "1 1:1\n", "needs at least two rows"),
        ("train -w7 -1 rows", "", "(-w) must be finite and not negative"),
        ("train -", "", "the model file needs one"),
        ("train -s 1 -n 0 rows", "", "-n: expected a number above 0"),
        ("train -t 1 -d -1 rows", "", "-d: expected a whole number"),
        ("train -c -1 rows", "", "-c: expected a number above 0, but got '-1'"),
        ("train -s 5 rows", "", "-s: expected 0, 1, 2, 3 or 4"),
        ("train -v 1 rows", "", "-v: expected"),
        ("train -z rows", "", "-z"),
        ("predict test rows out", "", "rows is not a LIBSVM model"),
        ("predict test bad out", "svm_type c_svc\n", "bad is truncated"),
        ("predict -b 1 test model out", "", "model: -b 1 needs"),
        ("predict test model model", "", "model: it is an input"),
        ("predict test model", "", "output_file"),
        ("scale -l 1 rows", "", "lower limit"),
        ("scale -y 1 0 rows", "", "lower limit"),
        ("scale -s a -r b rows", "", "-s and -r"),
        ("scale -r rows rows", "", "rows: line 1: expected x or y"),
        ("scale -r bad rows", "x\n", "bad: the file ends early"),
        ("scale -r bad rows", "x\n-1 1\n1 0\n", "bad: line 3: expected 3 values"),
        ("scale -r bad rows", "x\n-1 1\n2 0 1\n1 0 1\n", "bad: line 4: expected ascending"),
        ("scale -r bad rows", "x\n-1 1\n1 2 1\n", "bad: line 3: expected the least value"),
        ("scale -r bad rows", "x\n1 -1\n", "bad: line 2: expected a lower limit"),
        (
            "scale -r bad rows",
            "x\n-1 1\n1 0 1e-320\n2 0 1\n3 0 1\n4 0 1\n",
            "rows: a value cannot be scaled",
        ),
        ("scale bad", "1 1:1e308\n1 1:-1e308\n", "bad: a value cannot be scaled"),
    ],
)
def test_other_refusals(command, content, words, ours, refused):
    ours("train rows model")
    Path("bad").write_text(content)
    assert words in refused(command)


def test_a_weight_that_cannot_apply_is_a_warning(ours):
    ours("train -w3 2 rows")
    assert ours.err == "widemargin train: warning: -w3 is ignored, as no row has that label\n"


def test_progress_shows_on_a_terminal_alone(ours, monkeypatch):
    assert "Total nSV" in ours("train rows")
    assert ours.err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    ours("train rows")
    assert "3/3" in ours.err
    assert (ours("train -q rows"), ours.err) == ("", "")
    assert (ours("predict -q test rows.model out"), ours.err) == ("", "")


@pytest.mark.parametrize("command", ["", "train", "predict", "scale"])
def test_help_and_version(command, capsys):
    for flag, words in (("--help", "usage: widemargin"), ("--version", widemargin.__version__)):
        with pytest.raises(SystemExit, match="0"):
            main([*command.split(), flag])
        assert words in capsys.readouterr().out


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdout")
def test_as_a_module_with_pipes_and_redirection(ours):
    ours("train rows model")
    summary = ours("predict test model out")
    with open("log", "w") as log:
        command = [*MODULE, "predict", "/dev/stdin", "model", "/dev/stdout"]
        subprocess.run(command, input=read("test"), text=True, stdout=log, check=True)
    assert read("log") == read("out") + summary


@pytest.mark.skipif(os.name != "posix", reason="needs pipes that break")
def test_a_closed_pipe_is_no_error_to_report():
    reader, writer = os.pipe()
    os.close(reader)
    Path("rows").write_text("1 1:1\n2 1:2\n")
    command = [*MODULE, "scale", "rows"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
