"""PathSearchCV around TransformedTargetRegressor and CalibratedClassifierCV."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support.searches import both, mixed_blobs
from widemargin import SVC, SVR, LinearSVC, NuSVC, PathSearchCV

TOL = 1e-9


def scaled(step):
    return make_pipeline(StandardScaler(), step)


def on_scaled_targets(step):
    return TransformedTargetRegressor(step, transformer=StandardScaler())


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (on_scaled_targets(SVR(tol=TOL)), "regressor__C"),
        (on_scaled_targets(scaled(SVR(tol=TOL))), "regressor__svr__C"),
        (CalibratedClassifierCV(LinearSVC(tol=TOL), cv=2), "estimator__C"),
        (
            scaled(CalibratedClassifierCV(SVC(tol=TOL), cv=2)),
            "calibratedclassifiercv__estimator__C",
        ),
    ],
)
def test_a_grid_gives_grid_search_s_scores(estimator, name):
    X, y = mixed_blobs()
    ours, theirs = both(estimator, {name: [0.1, 10]}, X, y, cv=2)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("weights", [None, 1 + np.arange(60) % 3])
def test_the_grids_follow_the_rows_and_targets_that_the_machine_sees(weights):
    X, y = datasets.make_friedman1(60, 5, random_state=0)
    inside = PathSearchCV(on_scaled_targets(scaled(SVR())), cv=2)
    inside.fit(1e3 * X, 1e6 * y, sample_weight=weights)
    outside = PathSearchCV(scaled(SVR()), cv=2).fit(
        X, (y - y.mean()) / y.std(), sample_weight=weights
    )
    first = outside.cv_results_["params"][0]
    assert inside.cv_results_["params"][0] == {f"regressor__{k}": v for k, v in first.items()}
    assert min(inside.best_score_, outside.best_score_) > 0.7
    assert "need no further scaling" in inside.summary()


def test_a_calibrated_machine_without_a_grid():
    X, y = datasets.make_circles(80, noise=0.1, factor=0.4, random_state=0)
    search = PathSearchCV(CalibratedClassifierCV(NuSVC(), cv=2), cv=2).fit(X, y)
    assert search.best_params_["estimator__kernel"] == "rbf"
    assert (search.predict_proba(X).argmax(axis=1) == y).mean() > 0.95
