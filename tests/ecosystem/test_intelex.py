"""io.from_sklearn on scikit-learn-intelex's machines."""

import numpy as np
import pytest
import scipy.sparse as sp

from tests.support.samples import blobs
from widemargin import io

svm = pytest.importorskip("sklearnex.svm")
pytestmark = pytest.mark.filterwarnings("ignore:.*probability.*deprecated:FutureWarning")


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_matrix])
def test_every_machine(name, classes, kernel, form):
    X, y = blobs(classes)
    shuffled = np.random.default_rng(0).permutation(len(y))
    theirs = getattr(svm, name)(kernel=kernel, coef0=1)
    if name == "NuSVC":
        theirs.nu = 0.7  # 0.5 leaves no margin, and its float32 sums only two digits
    theirs.fit(form(X[shuffled]), 3 - 2 * y[shuffled])
    ours, queries = io.from_sklearn(theirs), form(blobs(classes, seed=1)[0])
    tolerance = 1e-3 if form is np.float32 else 1e-8
    for method in {"predict", "decision_function"} & set(dir(theirs)):
        mine, other = getattr(ours, method)(queries), getattr(theirs, method)(queries)
        np.testing.assert_allclose(mine, other, atol=tolerance, err_msg=method)


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("classes", [2, 3])
def test_its_probabilities_are_left_out_with_a_warning(name, classes):
    X, y = blobs(classes)
    theirs = getattr(svm, name)(probability=True).fit(X, y)
    with pytest.warns(UserWarning, match="does not keep sigmoids"):
        ours = io.from_sklearn(theirs)
    assert not hasattr(ours, "predict_proba")
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
