"""max_support over partitions, against the fit in memory."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone

from tests.support import capped_reference, oracle
from tests.support.samples import blobs, targets_for
from widemargin import SVC, SVR, distributed


def assert_as_in_memory(machine, classes, form=np.asarray, **params):
    X, y = blobs(classes, 400)
    y, weights = targets_for(machine, y), np.arange(len(y)) % 4.0
    params = {"max_support": 24, "tol": 1e-5} | params
    chunks = da.from_array(X, (330, -1)).map_blocks(form)
    # The rows with a loss would not fit in this budget.
    model = distributed.fit(machine(**params), chunks, y, weights, support_budget=8000)
    expected = machine(**params).fit(form(X), y, weights)
    np.testing.assert_array_equal(model.support_, expected.support_)
    np.testing.assert_allclose(oracle.scores(model, X), oracle.scores(expected, X), atol=0.02)
    return model, X, y, weights


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("machine", "classes"), [(SVC, 2), (SVC, 3), (SVR, 2)])
def test_it_is_the_fit_in_memory(machine, classes, form):
    capped_reference.assert_optimal(*assert_as_in_memory(machine, classes, form))


def test_repeated_rows_give_the_same_basis():
    def repeated(X):
        return X * (X[:, :1] > 3)

    assert len(assert_as_in_memory(SVR, 2, repeated)[0].support_) == 24


def test_uneven_columns_are_refused_only_as_in_memory():
    X, y = blobs(2, 200, 8)
    model = SVC(kernel="linear", max_support=6)
    uneven, swamped = X * [1, 1, *[1e-6] * 6], X * [1, *[1e-6] * 7]
    fitted = distributed.fit(clone(model), da.from_array(uneven, (100, -1)), da.from_array(y, 100))
    np.testing.assert_array_equal(fitted.support_, clone(model).fit(uneven, y).support_)
    with pytest.raises(ValueError, match="cannot tell the rows apart"):
        distributed.fit(model, da.from_array(swamped, (100, -1)), da.from_array(y, 100))


def test_class_weights_count():
    model, X, *_ = assert_as_in_memory(SVC, 3, class_weight={0: 0, 1: 3, 2: 1})
    assert 0 not in model.predict(X)
