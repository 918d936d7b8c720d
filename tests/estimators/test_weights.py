import numpy as np
import pytest
import scipy.sparse as sp

from tests.support import oracle
from tests.support.samples import CLASSIFIERS, MACHINES, blobs, documents, targets_for
from widemargin import SVC, NuSVC

each_machine = pytest.mark.parametrize("machine", MACHINES)
each_form = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])


def rows_of(y, rows):
    return None if y is None else y[rows]


@each_machine
@each_form
def test_a_zero_weight_deletes_the_row(machine, form):
    X, y = blobs()
    X[:6] = 1e9
    y, weights = targets_for(machine, y), np.arange(40) >= 6
    model = machine().fit(form(X), y, sample_weight=weights)
    without = machine().fit(form(X[6:]), rows_of(y, slice(6, None)))
    np.testing.assert_array_equal(X[model.support_], oracle.dense(model.support_vectors_))
    np.testing.assert_array_equal(model.support_, without.support_ + 6)
    np.testing.assert_array_equal(oracle.scores(model, X), oracle.scores(without, X))


@each_machine
@pytest.mark.parametrize("wide", [False, True])
def test_integer_weights_equal_repeated_rows(machine, wide):
    X, y = documents(40) if wide else blobs()
    y, weights = targets_for(machine, y), np.random.default_rng(1).integers(0, 4, 40)
    repeated = np.repeat(np.arange(40), weights)
    params = {"tol": 1e-10} | ({"class_weight": "balanced"} if machine in CLASSIFIERS else {})
    np.testing.assert_allclose(
        oracle.scores(machine(**params).fit(X, y, sample_weight=weights), X),
        oracle.scores(machine(**params).fit(X[repeated], rows_of(y, repeated)), X),
        atol=1e-7,
    )


@pytest.mark.parametrize("machine", CLASSIFIERS)
@each_form
@pytest.mark.parametrize("absent", [0, 1, 2])
@pytest.mark.parametrize("by_class", [False, True])
def test_a_class_without_weight_keeps_its_place(machine, form, absent, by_class):
    X, y = blobs(3)
    model = machine(probability=True, class_weight={absent: 0} if by_class else "balanced")
    model.fit(form(X), y, sample_weight=None if by_class else y != absent)
    np.testing.assert_array_equal(model.classes_, [0, 1, 2])
    assert (model.dual_coef_.shape[0], len(model.intercept_), model.n_support_[absent]) == (2, 3, 0)
    assert absent not in model.decision_function(X).argmax(axis=1)
    assert not model.predict_proba(X)[:, absent].any()
    assert absent not in model.predict(X)

    kept = y != absent
    without = machine(gamma=model.gamma_).fit(X[kept], y[kept])
    np.testing.assert_array_equal(
        model.set_params(probability=False).predict(X), without.predict(X)
    )
    for method in ("functional_margin", "geometric_margin"):
        ours, theirs = (getattr(m, method)(X[kept], y[kept]) for m in (model, without))
        np.testing.assert_allclose(ours, theirs, atol=0.01)


@pytest.mark.parametrize(("machine", "params"), [(SVC, {}), (NuSVC, {"nu": 0.2})])
def test_class_weights_multiply_sample_weights(machine, params):
    X, y = blobs()
    weights = 1 + np.arange(40) % 3
    by_class = machine(**params, gamma=0.3, class_weight={0: 1, 1: 5})
    by_class.fit(X, y, sample_weight=weights)
    by_row = machine(**params, gamma=0.3).fit(X, y, sample_weight=weights * (1 + 4 * y))
    oracle.assert_identical(by_class, by_row)
    oracle.assert_optimal(by_class, X, y, weights)


@each_machine
@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([np.nan] + [1] * 39, "NaN"),
        ([np.inf] + [1] * 39, "infinity"),
        ([-2] + [1] * 39, "negative"),
        ([0] * 40, "zero"),
        ([1] * 39, "shape"),
        ([1e308] * 40, "too large"),
    ],
)
def test_bad_weights_are_named(machine, weights, cause):
    with pytest.raises(ValueError, match=cause):
        machine().fit(*blobs(), sample_weight=weights)


@pytest.mark.parametrize(
    ("class_weight", "cause"),
    [({0: -1}, "negative"), ({0: np.nan}, "finite"), ({0: 0}, "one class"), ({7: 2}, "class")],
)
def test_bad_class_weights_are_named(class_weight, cause):
    with pytest.raises(ValueError, match=cause):
        SVC(class_weight=class_weight).fit(*blobs())
