"""widemargin.explain beside shap."""

import numpy as np
import pytest
from matplotlib import pyplot as plt

from tests.support.samples import blobs
from widemargin import SVC, explain

shap = pytest.importorskip("shap")


@pytest.mark.parametrize("classes", [2, 3])
def test_values_and_shapes_are_shap_s_and_its_plots_take_them(classes):
    X, y = blobs(classes, features=5)
    model = SVC(decision_function_shape="ovo").fit(X, y)
    # With so few features it tries every coalition.
    theirs = shap.KernelExplainer(model.decision_function, X[::5])(X[:3], silent=True)
    ours = shap.Explanation(**vars(explain(model, X[:3], X[::5])))
    for name in "values", "base_values", "data":
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 0, 1e-9, strict=True)
    plt.switch_backend("agg")
    ax = shap.plots.waterfall(ours[0] if classes == 2 else ours[0, :, 1], show=False)
    assert any(label.get_text().endswith("= x4") for label in ax.figure.axes[0].get_yticklabels())
    plt.close("all")
