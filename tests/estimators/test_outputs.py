"""Several targets, and several labels, in one fit."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone, is_classifier
from sklearn.exceptions import DataConversionWarning
from sklearn.model_selection import cross_val_score

from tests.support import oracle
from tests.support.samples import blobs
from tests.support.saved_models import assert_same_model
from widemargin import SVC, SVR, LinearSVC, LinearSVR, NotSeparableError, NuSVC, NuSVR, io

CALIBRATED = {"probability": True, "random_state": 0, "class_weight": "balanced"}
MODELS = [
    SVR(tol=1e-8),
    SVR(kernel="linear", tol=1e-8),
    NuSVR(tol=1e-8),
    LinearSVR(tol=1e-12),
    SVC(tol=1e-8, **CALIBRATED),
    SVC(kernel="precomputed", tol=1e-8),
    NuSVC(tol=1e-8, **CALIBRATED),
    LinearSVC(tol=1e-12, **CALIBRATED),
    LinearSVC(tol=1e-12, multi_class="crammer_singer", fit_intercept=False),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)


def example(model, columns=3, form=np.asarray):
    X, _ = blobs(3, features=4)
    Y = (X + np.random.default_rng(1).normal(size=X.shape))[:, :columns]
    X = X @ X.T if getattr(model, "kernel", None) == "precomputed" else form(X)
    return X, (Y > 0.3).astype(np.int8) if is_classifier(model) else Y


@each_model
@pytest.mark.parametrize("columns", [2, 3])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_each_output_is_the_model_of_a_separate_fit(model, columns, form):
    X, Y = example(model, columns, form)
    weights = np.random.default_rng(2).choice([0, 1, 2.5], len(Y))
    joint = clone(model).fit(X, Y, weights)
    assert joint.predict(X).dtype == Y.dtype
    assert list(joint.report_.status) == ["optimal"] * columns
    for column in range(columns):
        alone = clone(model).fit(X, Y[:, column], weights)
        for name in ("predict", "decision_function", "predict_proba"):
            if hasattr(alone, name):
                wanted = getattr(alone, name)(X).reshape(len(Y), -1)[:, -1]
                np.testing.assert_allclose(getattr(joint, name)(X)[:, column], wanted, atol=1e-5)
        if is_classifier(model):
            assert joint.margin_[column] == pytest.approx(alone.margin_[0], rel=1e-5)
            np.testing.assert_array_equal(joint.class_weight_[column], alone.class_weight_)


@each_model
def test_they_are_saved_whole_and_start_warm(model, tmp_path):
    X, Y = example(model)
    joint = clone(model).set_params(warm_start=True).fit(X, Y)
    io.save(joint, tmp_path / "model")
    for twin in io.load(tmp_path / "model"), pickle.loads(pickle.dumps(joint)):
        assert_same_model(twin, joint, X)
    again = copy.deepcopy(joint).fit(X, Y)
    assert again.report_.steps.sum() < joint.report_.steps.sum() / 2
    assert joint.fit(X, Y[:, 0]).predict(X).shape == (len(Y),)


def test_targets_share_one_copy_of_the_support_vectors():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(200, 300)), rng.normal(size=(200, 16))
    model = SVR().fit(X, Y)
    assert model.dual_coef_.shape == (16, len(model.support_))
    K = oracle.gram(model, X, model.support_vectors_)
    np.testing.assert_allclose(K @ model.dual_coef_.T + model.intercept_, model.predict(X))
    assert len(pickle.dumps(model)) < 1.2 * X.nbytes
    with pytest.raises(ValueError, match="several outputs"):
        io.save_libsvm(model, "unwritten")


@each_model
def test_a_single_column_is_a_vector(model):
    X, Y = example(model, 1)
    with pytest.warns(DataConversionWarning):
        assert clone(model).fit(X, Y).predict(X).shape == (len(Y),)


@pytest.mark.parametrize("machine", [SVC, NuSVC, LinearSVC])
@pytest.mark.parametrize("form", [list, pd.DataFrame, sp.csr_matrix, np.bool_, lambda Y: 2 * Y - 1])
def test_forms_of_an_indicator_matrix(machine, form):
    X, Y = example(machine())
    plain, model = (machine(class_weight="balanced").fit(X, y) for y in (Y, form(Y)))
    np.testing.assert_array_equal(model.predict(X) > 0, plain.predict(X))
    np.testing.assert_array_equal(model.classes_, [0, 1, 2])
    signed = np.where(Y, 1, -1) * plain.decision_function(X)
    np.testing.assert_allclose(model.functional_margin(X, form(Y)), signed.min(axis=1))


@pytest.mark.parametrize("machine", [SVC, NuSVC, LinearSVC])
def test_a_label_that_never_varies_is_a_constant(machine):
    X, Y = example(machine())
    Y[:, 0], Y[:, 2] = 0, 1
    with pytest.warns(UserWarning, match=r"Labels \[0, 2\] have one value") as caught:
        model = machine(**CALIBRATED).fit(X, Y)
    assert caught[0].filename == __file__
    np.testing.assert_array_equal(model.predict(X)[:, ::2], Y[:, ::2])
    np.testing.assert_allclose(model.predict_proba(X)[:, ::2], Y[:, ::2], atol=1e-6)


@pytest.mark.parametrize("machine", [SVC, LinearSVC])
def test_scorers_take_them(machine):
    X, Y = example(machine(), 4)
    order = np.random.default_rng(0).permutation(len(Y))
    assert cross_val_score(machine(), X[order], Y[order], cv=2, scoring="roc_auc").min() > 0.7


def test_a_refusal_names_the_label():
    X, Y = example(SVC())
    Y[:, 0] = X[:, 0] > 1
    for model in SVC(kernel="linear", C=np.inf), LinearSVC(C=np.inf):
        with pytest.raises(NotSeparableError, match="of label 1"):
            model.fit(X, Y[:, :2])
    Y[2:, 1] = 0
    Y[0, 1] = 1
    with pytest.raises(ValueError, match="infeasible for label 1"):
        NuSVC().fit(X, Y)


@pytest.mark.parametrize("machine", [SVC, LinearSVC])
def test_class_weights_by_label_are_refused(machine):
    X, Y = example(machine(), 3)
    with pytest.raises(ValueError, match=r"weighs the values \[0, 1\] in every label"):
        machine(class_weight={0: 1, 1: 2, 2: 5}).fit(X, Y)
    assert machine(class_weight={1: 2}).fit(X, Y).class_weight_.tolist() == [[1, 2]] * 3
