"""io.save and io.load on good files."""

import gzip
import os
import signal
import stat
import subprocess
import sys
import zipfile
from io import BytesIO, StringIO

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.exceptions import NotFittedError

from tests.support.samples import MACHINES, NATIVE_KERNELS, blobs, documents
from tests.support.saved_models import ALL_MACHINES, assert_same_model, fitted, split_file
from widemargin import SVC, SVR, LinearSVC, LinearSVR, io

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals, modes or links")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def round_trip(model, path):
    io.save(model, path)
    return io.load(str(path))


def test_io_comes_with_the_package_and_onnx_does_not():
    code = "import sys, widemargin; widemargin.io.save; assert 'onnx' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("machine", ALL_MACHINES)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
def test_every_machine_comes_back_bit_for_bit(machine, classes, form, path):
    model, X = fitted(machine, classes, form)
    assert_same_model(round_trip(model, path), model, X)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("kernel", [*NATIVE_KERNELS, "precomputed"])
def test_every_kernel_comes_back_bit_for_bit(machine, kernel, path):
    model, X = fitted(machine, 2, kernel=kernel, gamma=0.03, coef0=0.25)
    assert_same_model(round_trip(model, path), model, X)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["naïve", "$float", 'a"\n']),
        np.array(["x", "", "\U0001f600"], object),
        np.array([2**63 + 1, 0, 5], np.uint64),
        np.array([-3, 7, 1], np.int8),
        np.array([-1, 2, 0], np.float32),
        np.array(["1", "02"]),
        np.array([True, False]),
        np.array(["2020-01-01", "1999-12-31"], "M8[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_weights_and_feature_names(labels, path):
    X, y = blobs(len(labels))
    X = pd.DataFrame(X, columns=["größe", "$array", "a b"])
    model = SVC(probability=True, class_weight={labels[0]: np.float32(2), labels[1]: 3})
    assert_same_model(round_trip(model.fit(X, labels[y]), path), model, X)
    assert model.class_weight_[np.searchsorted(model.classes_, labels[:2])].tolist() == [2, 3]
    with pytest.raises(ValueError, match="feature names"):
        io.load(path).predict(X[X.columns[::-1]])


def test_hard_margin_and_a_generator(path):
    X, y = blobs()
    model = SVC(C=np.inf, max_time=np.inf, random_state=np.random.RandomState(3))
    loaded = round_trip(model.fit(X, y), path)
    assert (loaded.C, loaded.max_time) == (np.inf, np.inf)
    assert loaded.random_state.randint(2**30) == model.random_state.randint(2**30)


def test_parameters_changed_after_the_fit_do_not_change_the_model(path):
    model, X = fitted(SVC)
    model.set_params(kernel="linear", gamma=9.0, probability=False)
    assert_same_model(round_trip(model, path), model, X)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_model_without_support_vectors(form, path):
    model, X = fitted(SVR, form=form, epsilon=100)
    assert len(model.support_) == 0
    assert_same_model(round_trip(model, path), model, X)


def test_a_class_without_weight(path):
    model, X = fitted(SVC, class_weight={1: 0})
    assert_same_model(round_trip(model, path), model, X)


@pytest.mark.parametrize(
    ("machine", "params"),
    [
        (LinearSVC, {"multi_class": "crammer_singer", "class_weight": {1: 0}}),
        (LinearSVC, {"penalty": "l1", "fit_intercept": False}),
        (LinearSVR, {"fit_intercept": False}),
    ],
)
@pytest.mark.parametrize("storage", ["densify", "sparsify"])
def test_linear_variants(machine, params, storage, path):
    model, X = fitted(machine, **params)
    loaded = round_trip(getattr(model, storage)(), path)
    assert_same_model(loaded, model, X)
    if machine is LinearSVC:
        y = model.predict(X)
        np.testing.assert_array_equal(loaded.geometric_margin(X, y), model.geometric_margin(X, y))


def test_a_linear_model_set_by_hand(path):
    model = LinearSVC()
    model.coef_, model.intercept_, model.classes_ = [[1, -1]], 0, ["no", "yes"]
    assert round_trip(model, path).predict([[2, 1], [1, 2]]).tolist() == ["yes", "no"]


def test_a_loaded_linear_model_keeps_its_multipliers(path):
    X, y = blobs(3)
    model = LinearSVC(loss="hinge", warm_start=True).fit(X, y)
    loaded = round_trip(model, path)
    assert_same_model(loaded.set_params(C=2).fit(X, y), model.set_params(C=2).fit(X, y), X)
    assert_same_model(round_trip(loaded, path), model, X)


def test_hashed_features_stay_sparse(path):
    X, y = documents()
    X = sp.csr_array((X.data, X.indices.astype(np.int64) << 28, X.indptr), (len(y), 2**40))
    model = SVC(gamma=0.1).fit(X, y)
    scores = round_trip(model, path).decision_function(X)
    np.testing.assert_array_equal(scores, model.decision_function(X))
    assert path.stat().st_size < 100_000


def test_a_loaded_model_starts_warm(path):
    X, y = blobs(3)
    model = SVC(warm_start=True).fit(X, y)
    assert round_trip(model, path).fit(X, y).n_iter_.sum() < model.n_iter_.sum() / 4


def test_the_header_is_json_with_a_format_version(path):
    io.save(fitted(SVC, C=np.inf)[0], path)
    header, _ = split_file(path.read_bytes())
    assert (header["format"], header["machine"]) == (2, "SVC")
    assert header["parameters"]["C"] == {"$float": "inf"}


class Subclass(SVC):
    pass


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: SVC(kernel=np.inner).fit(*blobs()), ValueError, "callable.*code"),
        (lambda: SVC(kernel=np.inner).fit(*blobs()).set_params(kernel="rbf"), ValueError, "code"),
        (SVC, NotFittedError, "not fitted"),
        (lambda: svm.SVC().fit(*blobs()), TypeError, "from_sklearn"),
        (lambda: Subclass().fit(*blobs()), TypeError, "subclass"),
        (lambda: SVC().fit(*blobs()).set_params(C=-1), ValueError, "'C' parameter"),
        (lambda: SVC().fit(*blobs()).set_params(class_weight={0: 1j}), ValueError, "complex"),
    ],
)
def test_a_refusal_leaves_the_old_file(make, error, words, path):
    path.write_bytes(b"old")
    with pytest.raises(error, match=words):
        io.save(make(), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


@posix_only
@pytest.mark.parametrize("save", ["save", "save_libsvm"])
@pytest.mark.parametrize("killed", [False, True])
def test_a_failure_or_a_kill_while_writing_leaves_the_old_file(save, killed, path):
    path.write_bytes(b"old")
    code = f"""if True:
        import resource, signal
        from widemargin import SVC, io
        model = SVC().fit([[n] for n in range(200)], [0, 1] * 100)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if {killed} else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
        io.{save}(model, {str(path)!r})
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert path.read_bytes() == b"old"
    if killed:
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert f"File too large: {str(path)!r}" in done.stderr
        assert list(path.parent.iterdir()) == [path]


@posix_only
def test_saving_keeps_links_and_permissions(path):
    path.write_bytes(b"old")
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    io.save(fitted(SVC)[0], link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert isinstance(io.load(path), SVC)


def test_a_missing_folder_is_reported_under_the_given_name(path):
    with pytest.raises(FileNotFoundError, match=r"wanted'$"):
        io.save(fitted(SVC)[0], path / "wanted")


def test_file_objects(tmp_path):
    model, X = fitted(SVC)
    io.save(model, tmp_path / "model")
    buffer = BytesIO(b"ahead")
    buffer.seek(5)
    io.save(model, buffer)
    assert buffer.getvalue() == b"ahead" + (tmp_path / "model").read_bytes()
    buffer.seek(5)
    assert_same_model(io.load(buffer), model, X)
    assert not buffer.closed

    with zipfile.ZipFile(tmp_path / "models.zip", "w") as archive, archive.open("svc", "w") as file:
        io.save(model, file)
    with zipfile.ZipFile(tmp_path / "models.zip") as archive, archive.open("svc") as file:
        assert_same_model(io.load(file), model, X)
    with gzip.open(tmp_path / "model.gz", "wb") as file:
        io.save(model, file)
    with gzip.open(tmp_path / "model.gz") as file:
        assert_same_model(io.load(file), model, X)

    with pytest.raises(ValueError, match="The file is truncated"):
        io.load(BytesIO(buffer.getvalue()[5:-1]))
    with pytest.raises(TypeError, match="binary mode, not StringIO"):
        io.save(model, StringIO())
    with open(tmp_path / "model") as text, pytest.raises(TypeError, match="binary mode"):
        io.load(text)
