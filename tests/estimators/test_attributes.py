"""Edits to a fitted model, and subclasses that change what its methods do."""

import copy
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm

import widemargin
from tests.support.samples import CLASSIFIERS, MACHINES, blobs
from tests.support.saved_models import ALL_MACHINES, assert_same_model, fitted, outputs
from widemargin import SVC, LinearSVC, LinearSVR, OneClassSVM, io

KERNEL_ARRAYS = ["support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_", "coef_"]


def copies(model, tmp_path):
    io.save(model, tmp_path / "model")
    return io.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_kernel_model_and_its_copies_refuse_edits(machine, form, tmp_path):
    model, X = fitted(machine, form=form, kernel="linear")
    before = outputs(model, X)
    for each in (model, *copies(model, tmp_path)):
        for name in KERNEL_ARRAYS:
            values = getattr(each, name)
            with pytest.raises(AttributeError, match=name):
                setattr(each, name, values * 2)
            with pytest.raises(ValueError, match="read-only"):
                values *= 2
        with pytest.raises(ValueError, match="read-only"):
            each.report_.steps[0] = 1
        np.testing.assert_equal(outputs(each, X), before)


@pytest.mark.parametrize("machine", [LinearSVC, LinearSVR])
def test_edits_to_a_linear_model_take_effect(machine, tmp_path):
    model, X = fitted(machine)
    score = getattr(model, "decision_function", model.predict)
    before = score(X)
    model.coef_ *= 2
    model.intercept_[:] = 2 * model.intercept_ + 1
    np.testing.assert_allclose(score(X), 2 * before + 1)
    for twin in copies(model, tmp_path):
        assert_same_model(twin, model, X)


@pytest.mark.parametrize("machine", [*CLASSIFIERS, LinearSVC])
def test_classes_can_be_renamed(machine, tmp_path):
    model, X = fitted(machine)
    before = model.predict(X)
    model.classes_ = ["ash", "elm", "oak"]
    for each in (model, *copies(model, tmp_path)):
        np.testing.assert_array_equal(each.predict(X), np.array(["ash", "elm", "oak"])[before])


EDITS = {
    "intercept_": [np.ones((1, 1)), [1], 1, np.float32(1), np.array(1)],
    "coef_": [
        [[1, 0, 2]],
        np.array([1, 0, 2]),
        np.ones((1, 3), np.float32),
        sp.coo_matrix([1, 0, 2]),
    ],
    "classes_": [["no", "yes"], (False, True), pd.Index(["no", "yes"])],
    "feature_names_in_": [["a", "b", "c"], ("a", "b", "c"), pd.Index(["a", "b", "c"])],
}


@pytest.mark.parametrize(("name", "value"), [(k, v) for k, each in EDITS.items() for v in each])
def test_whatever_predicts_can_be_read_back(name, value, tmp_path):
    X, y = blobs()
    X = pd.DataFrame(X, columns=["a", "b", "c"])
    model = LinearSVC().fit(X, y)
    setattr(model, name, value)
    for twin in copies(model, tmp_path):
        np.testing.assert_equal(outputs(twin, X), outputs(model, X))


def test_what_could_not_be_read_back_is_not_written():
    model = LinearSVC().fit(*blobs(3))
    model.classes_ = [0, 1]
    with pytest.raises(ValueError, match="do not match coef_"):
        model.predict(blobs(3)[0])
    with pytest.raises(ValueError, match="classes does not match coef"):
        pickle.dumps(model)


METHODS = ["predict", "decision_function", "score_samples", "predict_proba", "predict_log_proba"]


def calls(base, X, y, **params):
    """Which public methods each one reaches, as a subclass that overrides them all would see."""
    seen = []

    def recording(name):
        return lambda self, *given: seen.append(name) or getattr(base, name)(self, *given)

    names = [name for name in METHODS if hasattr(base(**params), name)]
    model = type("Recorder", (base,), {name: recording(name) for name in names})(**params).fit(X, y)
    reached = {}
    for name in names:
        getattr(model, name)(X)
        reached[name], seen[:] = list(seen), []
    return reached


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((machine.__name__, {}) for machine in ALL_MACHINES),
        ("SVC", {"break_ties": True}),
        ("SVC", {"probability": True}),
    ],
)
@pytest.mark.filterwarnings("ignore:The `probability` parameter was deprecated")
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_a_public_method_calls_another_only_where_scikit_learns_does(name, params, classes):
    X, y = blobs(classes)
    theirs = calls(getattr(svm, name), X, y, **params)
    assert calls(getattr(widemargin, name), X, y, **params) == theirs


@pytest.mark.parametrize("machine", [SVC, LinearSVC])
def test_margins_call_no_public_method(machine):
    class Blind(machine):
        decision_function = functional_margin = predict = None

    X, y = blobs(3)
    np.testing.assert_array_equal(Blind().fit(X, y).slack(X, y), machine().fit(X, y).slack(X, y))


def test_a_subclass_may_set_classes_before_it_fits():
    class Early(SVC):
        def fit(self, X, y):
            self.classes_, indices = np.unique(y, return_inverse=True)
            names = self.classes_
            super().fit(X, indices)
            self.classes_ = names
            return self

    X, y = blobs(3)
    words = np.array(["ash", "elm", "oak"])
    model = Early().fit(X, words[y])
    np.testing.assert_array_equal(model.predict(X), words[SVC().fit(X, y).predict(X)])
    assert list(model.fit(X[:40], words[y[:40]]).classes_) == ["ash", "elm"]


@pytest.mark.parametrize("machine", ALL_MACHINES)
def test_scikit_learns_own_parameters_are_accepted(machine):
    model = machine(**getattr(svm, machine.__name__)().get_params()).fit(*blobs())
    assert not hasattr(model, "predict_proba")
    assert getattr(model, "probA_", np.empty(0)).size == 0


def test_public_classes_report_the_package_as_their_module():
    classes = [
        each for name in widemargin.__all__ if isinstance(each := getattr(widemargin, name), type)
    ]
    assert {each.__module__ for each in classes} == {"widemargin"}


def test_an_edit_to_the_offset_raises():
    model, _ = fitted(OneClassSVM)
    with pytest.raises(ValueError, match="read-only"):
        model.offset_[0] = 0


@pytest.mark.parametrize("machine", ALL_MACHINES)
def test_each_method_documents_its_rows(machine):
    for name in {*METHODS, "fit", "slack", "functional_margin", "geometric_margin"}:
        if method := getattr(machine, name, None):
            assert "Parameters\n----------\nX : " in inspect.getdoc(method), name
