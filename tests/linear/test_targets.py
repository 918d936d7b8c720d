"""Several targets in one linear fit."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier

from tests.support import linear_oracle as oracle
from tests.support.linear_oracle import each_kind
from tests.support.samples import blobs, documents


@each_kind
@pytest.mark.parametrize("penalize_intercept", [True, False])
@pytest.mark.parametrize("data", [blobs(3), documents(classes=3)], ids=["narrow", "wide"])
def test_each_output_is_a_separate_fit_bit_for_bit(make, penalize_intercept, data):
    X, y = data
    model, weights = make(penalize_intercept=penalize_intercept), np.arange(len(y)) % 4 / 2
    Y = np.eye(3, dtype=int)[y] if is_classifier(model) else np.cos(y[:, None] + np.arange(3)) + 9
    model.fit(X, Y, weights)
    for output, column in enumerate(Y.T):
        alone = clone(model).fit(X, column, weights)
        np.testing.assert_array_equal(oracle.model_of(model)[output], oracle.model_of(alone)[0])
        assert model.report_[output] == alone.report_[0]


@pytest.mark.parametrize("kind", ["hinge", "l1", "crammer_singer"])
def test_a_label_that_never_varies_is_a_constant(kind):
    X, y = blobs()
    Y = np.column_stack([y, 0 * y, 0 * y + 1])
    with pytest.warns(UserWarning, match=r"Labels \[1, 2\] have one value"):
        model = oracle.KINDS[kind](warm_start=True).fit(X, Y)
    np.testing.assert_array_equal(model.decision_function(X)[:, 1:], [[-1, 1]] * len(y))
    assert set(model.report_.status) == {"optimal"}
