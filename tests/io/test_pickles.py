"""Pickles and copies."""

import copy
import pickle
from io import BytesIO

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn

from tests.support.samples import blobs
from tests.support.saved_models import ALL_MACHINES, assert_same_model, fitted
from widemargin import SVC, SVR


def pickled(model):
    return pickle.loads(pickle.dumps(model))


JOURNEYS = [pickled, copy.copy, copy.deepcopy]


@pytest.mark.parametrize("machine", ALL_MACHINES)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("journey", JOURNEYS)
def test_fitted_machines(machine, form, journey):
    model, X = fitted(machine, form=form)
    assert_same_model(journey(model), model, X)


@pytest.mark.parametrize("machine", ALL_MACHINES)
@pytest.mark.parametrize("journey", JOURNEYS)
def test_unfitted_machines_even_with_bad_parameters(machine, journey):
    model = machine(tol=-1)
    assert vars(journey(model)) == vars(model)


@pytest.mark.parametrize("machine", ALL_MACHINES)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_memory_mapping(machine, form, tmp_path):
    model, X = fitted(machine, form=form)
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert isinstance(mapped.intercept_, np.memmap)
    assert_same_model(mapped, model, X)
    assert_same_model(pickled(mapped), model, X)


@pytest.mark.parametrize("machine", ALL_MACHINES)
def test_a_pickle_names_nothing_that_may_move(machine):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(BytesIO(pickle.dumps(fitted(machine, form=sp.csr_array, warm_start=True)[0]))).load()
    others = {name for name in named if not name.startswith("numpy.")}
    assert others == {"widemargin.io._pickles.blank"}


@pytest.mark.parametrize("machine", ALL_MACHINES)
def test_the_versioned_state_covers_all_that_a_fit_sets(machine):
    model, _ = fitted(machine, warm_start=True)
    assert set(model.__getstate__()) == {*model.get_params(), "_widemargin_state"}
    assert vars(pickled(model)).keys() == vars(model).keys()


def test_a_regressor_keeps_a_classifiers_attribute_that_a_user_set():
    model, _ = fitted(SVR)
    model.classes_ = [0, 1]
    assert pickled(model).classes_ == [0, 1]


class Tagged(SVC):
    """It has other parameters, and keeps one attribute out of its pickles."""

    def __init__(self, tag="a", C=2.0):
        super().__init__(C=C)
        self.tag = tag
        self.handle = lambda: None

    def __getstate__(self):
        state = super().__getstate__()
        del state["handle"]
        return state


class Plain(Tagged):
    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "handle"}


@pytest.mark.parametrize("journey", JOURNEYS)
@pytest.mark.parametrize("subclass", [Tagged, Plain])
def test_subclasses(subclass, journey):
    X, y = blobs(3)
    model = subclass("b").fit(X, y)
    assert_same_model(journey(model), model, X)


@pytest.mark.parametrize("journey", JOURNEYS)
def test_attributes_from_users_and_scikit_learn(journey):
    with sklearn.config_context(enable_metadata_routing=True):
        model = SVC().set_fit_request(sample_weight="mass").fit(*blobs())
        model.notes_ = {"author": "test"}
        twin = journey(model)
        assert twin.get_metadata_routing().fit.requests == {"sample_weight": "mass"}
    assert twin.notes_ == model.notes_


def test_a_model_may_refer_to_itself():
    model = SVC().fit(*blobs())
    model.owner = [model]
    twin = pickled(model)
    assert twin.owner[0] is twin


def shared_letters(A, B):
    return np.array([[len(set(a) & set(b)) for b in B] for a in A], float)


@pytest.mark.parametrize("journey", JOURNEYS)
def test_callable_kernels(journey):
    words = ["tree", "trek", "rest", "moon", "noon", "mono"]
    model = SVC(kernel=shared_letters).fit(words, [0, 0, 0, 1, 1, 1])
    assert_same_model(journey(model), model, words)
    model, X = fitted(SVR, kernel=np.inner)
    assert_same_model(journey(model), model, X)


def test_a_deep_copy_shares_no_array():
    model, _ = fitted(SVC)
    assert not np.shares_memory(copy.deepcopy(model).dual_coef_, model.dual_coef_)


def test_a_parameter_newer_than_the_pickle_gets_its_default():
    state = SVC(C=3).__getstate__()
    del state["max_time"]
    model = SVC.__new__(SVC)
    model.__setstate__(state)
    assert model.get_params() == SVC(C=3).get_params()


def test_a_refused_state_changes_nothing():
    model, X = fitted(SVC)
    before = copy.deepcopy(model)
    with pytest.raises(ValueError, match="holds no SVC"):
        model.__setstate__(fitted(SVR)[0].__getstate__())
    assert_same_model(model, before, X)


class OwnHooks(SVC):
    def __getstate__(self):
        return dict(vars(self))

    def __setstate__(self, state):
        vars(self).update(state)


@pytest.mark.parametrize("subclass", [Plain, OwnHooks])
def test_a_subclass_that_pickles_its_attributes_names_no_record(subclass):
    X, y = blobs(3)
    model = subclass().fit(X, y)
    assert b"widemargin._" not in pickle.dumps(model)
    assert_same_model(pickled(model), model, X)
    assert not hasattr(pickled(subclass()), "support_")
