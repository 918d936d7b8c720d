"""patch_sklearn, widemargin run and l1_min_c, with scikit-learn and joblib alone."""

import pickle
import subprocess
import sys

import joblib
import numpy as np
import pytest
from sklearn import calibration, svm

import widemargin
from tests.support.samples import blobs
from widemargin import LinearSVC, io

REAL = {name: getattr(svm, name) for name in svm.__all__}


@pytest.fixture
def _patched():
    widemargin.patch_sklearn()
    yield
    widemargin.unpatch_sklearn()


@pytest.mark.usefixtures("_patched")
def test_every_name_is_swapped_and_restored():
    widemargin.patch_sklearn()
    assert all(getattr(svm, name) is getattr(widemargin, name) for name in REAL)
    (fold, *_) = calibration.CalibratedClassifierCV().fit(*blobs()).calibrated_classifiers_
    assert type(fold.estimator) is LinearSVC
    for _ in range(2):
        widemargin.unpatch_sklearn()
        assert {name: getattr(svm, name) for name in REAL} == REAL
        assert calibration.LinearSVC is REAL["LinearSVC"]


@pytest.mark.usefixtures("_patched")
@pytest.mark.parametrize("name", ["SVC", "LinearSVC", "NuSVR"])
def test_scikit_learn_s_own_models_still_travel(name):
    X, y = blobs()
    widemargin.unpatch_sklearn()
    original = REAL[name]().fit(X, y)
    stored = pickle.dumps(original)
    widemargin.patch_sklearn()
    old = pickle.loads(pickle.dumps(pickle.loads(stored)))
    ours = io.from_sklearn(old)
    back = io.to_sklearn(ours)
    assert [type(each) for each in (old, ours, back)] == [REAL[name], getattr(svm, name), type(old)]
    for model in old, ours, back, io.from_sklearn(ours):
        np.testing.assert_allclose(model.predict(X), original.predict(X), atol=1e-10)


@pytest.mark.usefixtures("_patched")
def test_joblib_s_workers_follow_the_patch():
    def home():
        from sklearn.svm import SVC

        return SVC.__module__

    def homes():
        return set(joblib.Parallel(2)(joblib.delayed(home)() for _ in range(2)))

    assert homes() == {"widemargin"}
    widemargin.unpatch_sklearn()
    assert homes() == {REAL["SVC"].__module__}


SCRIPT = """
import pickle, sys
from sklearn.svm import SVC
import neighbour

class Mine(SVC):
    pass

if __name__ == "__main__":
    model = pickle.loads(pickle.dumps(Mine().fit([[0], [1]], [0, 1])))
    print(SVC.__module__, model.report_.status[0], sys.argv[1:])
    raise ValueError("its own") if sys.argv[1] == "fail" else SystemExit(7)
"""


def run(*words, folder):
    command = [sys.executable, "-m", "widemargin", "run", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_run(tmp_path):
    (tmp_path / "neighbour.py").touch()
    (tmp_path / "script.py").write_text(SCRIPT)
    words = ["-h", "--", "-w1", "-1e-3"]
    done = run(f"{tmp_path.name}/script.py", *words, folder=tmp_path.parent)
    assert (done.returncode, done.stdout) == (
        7,
        f"widemargin optimal {words}\n",
    )
    done = run("-m", "script", "fail", folder=tmp_path)
    assert (done.returncode, done.stdout) == (1, "widemargin optimal ['fail']\n")
    assert done.stderr.startswith("Traceback")
    assert done.stderr.endswith("ValueError: its own\n")
    done = run("absent.py", folder=tmp_path)
    assert (done.returncode, "absent.py: No such file" in done.stderr) == (2, True)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("params", [{}, {"fit_intercept": False}, {"intercept_scaling": 10}])
def test_l1_min_c_is_where_our_model_stops_being_zero(classes, params):
    X, y = blobs(classes)
    least = widemargin.l1_min_c(X, y, **params)
    for factor in 0.99, 1.01:
        model = LinearSVC(penalty="l1", C=factor * least, tol=1e-9, **params).fit(X, y)
        assert (model.coef_.any() or np.any(model.intercept_)) == (factor > 1)
