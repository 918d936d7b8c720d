"""The command line on index 0, odd folds, class weights and one-class probabilities."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import dump_svmlight_file

from tests.cli.programs import read, theirs
from tests.support.libsvm_tools import labelled, needs_libsvm, write_rows
from widemargin import io
from widemargin._libsvm.statistics import density_marks

pytestmark = pytest.mark.usefixtures("files")


def percent(summary):
    return float(re.search(r"= ([\d.]+)%", summary)[1])


def dump_from_zero():
    dump_svmlight_file(*labelled([7, -2, 4]), "rows0")
    dump_svmlight_file(*labelled([7, -2, 4], seed=1), "test0")
    assert " 0:" in read("rows0")


@needs_libsvm
@pytest.mark.parametrize("flags", ["", "-t 0", "-t 1 -r 1", "-s 3"])
@pytest.mark.parametrize("rows", ["rows", "rows0"])
def test_index_0_is_one_more_feature(flags, rows, ours):
    dump_from_zero()
    ours(f"train -e 1e-7 {flags} {rows} model")
    theirs(f"train -e 1e-7 {flags} {rows} their.model")
    for test in "test", "test0":
        theirs(f"predict {test} their.model expected")
        for run, model in (ours, "model"), (ours, "their.model"), (theirs, "model"):
            run(f"predict {test} {model} out")
            np.testing.assert_allclose(np.loadtxt("out"), np.loadtxt("expected"), atol=1e-4)


def test_index_0_is_scaled_like_any_other(ours):
    dump_from_zero()

    def shifted(text):
        return re.sub(r"(\d+):", lambda index: f"{int(index[1]) + 1}:", text)

    assert shifted(ours("scale -s range0 rows0")) == ours("scale -s range rows")
    assert shifted(ours("scale -r range0 test0")) == ours("scale -r range test")


def test_a_model_with_index_0_in_python(ours):
    dump_from_zero()
    ours("train -s 3 rows0 model")
    ours("predict test0 model out")
    with pytest.raises(ValueError, match=r"model uses index 0\. Pass zero_based=True"):
        io.load_libsvm("model")
    io.save(model := io.load_libsvm("model", zero_based=True), "saved")
    np.testing.assert_array_equal(model.predict(labelled([7, -2, 4], 1)[0]), np.loadtxt("out"))
    io.save_libsvm(io.load("saved"), "again")
    assert read("again") == read("model")
    io.save_libsvm(model, "from_one", zero_based=False)
    assert (io.load_libsvm("from_one").support_vectors_ != model.support_vectors_).nnz == 0


@needs_libsvm
@pytest.mark.parametrize("labels", [[1] * 9 + [2], [1] * 5 + [2] * 4 + [3]], ids=["two", "three"])
@pytest.mark.parametrize("flags", ["", "-w1 2", "-s 1 -n 0.1"])
def test_a_fold_that_loses_a_class(labels, flags, ours):
    write_rows(Path("rows"), np.array(labels)[:, None] + np.arange(10)[:, None] / 100, labels)
    command = f"train -q -v 10 {flags} rows"
    assert ours(command) == theirs(command) == "Cross Validation Accuracy = 90%\n"
    assert percent(ours(f"train -b 1 -v 10 {flags} rows")) == 90


def test_a_fold_for_which_nu_is_infeasible(ours):
    labels = np.repeat([1, 2], [14, 6])
    write_rows(Path("rows"), 3 * labels[:, None] + np.arange(20)[:, None] / 100, labels)
    assert percent(ours("train -s 1 -n 0.6 -v 20 rows")) == 100
    assert ours.err.count("nu is infeasible for a fold") == 1


@needs_libsvm
def test_a_linear_kernel_beside_a_column_of_timestamps(ours):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(600, 2)), 1.7e9 + rng.integers(0, 3e7, 600)])
    write_rows(Path("rows"), X, y := np.sign(X[:, 0] + X[:, 1]))
    assert f"total_sv {ours('train -t 0 rows model').split()[-1]}\n" in read("model")
    tame = (X - [0, 0, 1.7e9]) / [1, 1, 1e6]  # the column's weight still costs next to nothing
    expected = svm.SVC(kernel="linear", tol=1e-6).fit(tame, y).predict(tame)
    for run in ours, theirs:
        run("predict rows model out")
        np.testing.assert_array_equal(np.loadtxt("out"), expected)


@needs_libsvm
@pytest.mark.parametrize("flags", ["", "-b 1", "-s 2", "-s 3"])
def test_a_cap_on_the_support_vectors(flags, ours, refused):
    ours(f"train --max-support 12 {flags} rows model")
    assert 0 < len(io.load_libsvm("model").support_) <= 12
    assert ours("predict test model out") in theirs("predict test model their.out")
    np.testing.assert_allclose(np.loadtxt("out"), np.loadtxt("their.out"), atol=1e-9)
    assert "Cross Validation" in ours(f"train --max-support 12 {flags} -v 3 rows")
    assert "not for the nu machines" in refused("train --max-support 12 -s 1 rows")


def test_class_weights_leave_the_probabilities_true(ours):
    rng = np.random.default_rng(0)
    y = np.where(rng.random(600) < 0.2, 1, -1)
    write_rows(Path("rows"), rng.normal(size=(600, 2)) + (y[:, None] > 0) / 2, y)
    ours("train -b 1 -w1 5 rows model")
    assert percent(ours("predict rows model out")) < 70
    assert percent(ours("predict -b 1 rows model out")) > 75
    assert np.loadtxt("out", skiprows=1)[:, 1].mean() == pytest.approx(np.mean(y > 0), abs=0.03)


@pytest.mark.parametrize("trainer", ["ours", "theirs"])
def test_one_class_probabilities_travel(trainer, ours):
    libsvm = pytest.importorskip("libsvm.svmutil")
    if trainer == "ours":
        ours("train -s 2 -n 0.4 -b 1 rows model")
    else:
        trained = libsvm.svm_train(*libsvm.svm_read_problem("rows"), "-q -s 2 -n 0.4 -b 1")
        libsvm.svm_save_model("model", trained)
    model, rows = libsvm.svm_load_model("model"), libsvm.svm_read_problem("test")
    labels, _, probabilities = libsvm.svm_predict(*rows, model, "-q -b 1")
    ours("predict -b 1 test model out")
    assert read("out").startswith("label normal outlier\n")
    table = np.loadtxt("out", skiprows=1)
    np.testing.assert_allclose(table, np.column_stack([labels, probabilities]), atol=1e-12)
    assert len(set(table[:, 1])) > 8


def test_the_density_marks_are_libsvms():
    libsvm = pytest.importorskip("libsvm.svmutil")
    rows = libsvm.svm_read_problem("rows")
    model = libsvm.svm_train(*rows, "-q -s 2 -n 0.4 -b 1")
    scores = np.ravel(libsvm.svm_predict(*rows, model, "-q")[2])
    np.testing.assert_allclose(density_marks(scores), model.prob_density_marks[:10], rtol=1e-12)


def test_too_few_rows_for_one_class_probabilities(ours, refused):
    Path("rows").write_text("1 1:1\n1 1:2\n1 1:4\n")
    ours("train -s 2 -b 1 rows model")
    assert "-b 1 is ignored" in ours.err
    assert "-b 1 needs" in refused("predict -b 1 rows model out")


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root")
def test_root_keeps_the_owner_of_a_file(ours):
    Path("model").touch(0o640)
    os.chown("model", 1234, 4321)
    ours("train rows model")
    found = os.stat("model")
    assert (found.st_uid, found.st_gid, found.st_mode & 0o777) == (1234, 4321, 0o640)
