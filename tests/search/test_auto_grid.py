"""PathSearchCV without a grid."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import datasets
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from tests.support.samples import documents
from tests.support.searches import CountingScaler, mixed_blobs
from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, PathSearchCV
from widemargin._search import rule
from widemargin._search.folds import Rows
from widemargin._search.scales import measure

CIRCLES = datasets.make_circles(120, noise=0.1, factor=0.4, random_state=0)
BLOBS = datasets.make_blobs(90, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)


def search(estimator, X, y, **options):
    return PathSearchCV(estimator, **{"cv": 3, "n_jobs": 1} | options).fit(X, y)


def tried(fitted, name):
    return sorted(set(fitted.cv_results_[f"param_{name}"].compressed()))


@pytest.mark.parametrize(("machine", "price"), [(SVC, "C"), (NuSVC, "nu")])
def test_rbf_on_circles_and_linear_on_blobs(machine, price):
    curved, flat = search(machine(), *CIRCLES), search(machine(), *BLOBS)
    assert (curved.best_params_["kernel"], flat.best_params_["kernel"]) == ("rbf", "linear")
    assert set(curved.best_params_) == {"kernel", price, "gamma"}
    assert set(flat.best_params_) == {"kernel", price}
    assert min(curved.best_score_, flat.best_score_) > 0.97
    assert curved.cv_results_["params"][0]["kernel"] == "linear"
    for words in ("linear: ", "rbf: ", "Chosen: kernel='rbf'", "need no further scaling"):
        assert words in curved.summary()


def test_the_scores_are_those_of_a_grid_of_the_same_points():
    model = make_pipeline(CountingScaler(), SVC())
    with CountingScaler.recording() as seen:
        ours = search(model, *CIRCLES, refit=False)
    assert len(seen) == 3
    assert set(ours.best_params_) == {"svc__kernel", "svc__C", "svc__gamma"}
    grid = [{key: [value] for key, value in point.items()} for point in ours.cv_results_["params"]]
    theirs = GridSearchCV(model, grid, cv=3).fit(*CIRCLES)
    np.testing.assert_allclose(
        ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"]
    )


@pytest.mark.parametrize("machine", [SVR, NuSVR])
def test_regression_follows_the_scale_of_rows_and_targets(machine):
    X = np.random.default_rng(0).uniform(-3, 3, (90, 1))
    y = np.sin(2 * X[:, 0]) + np.random.default_rng(1).normal(0, 0.2, 90)
    plain, scaled = search(machine(), X, y), search(machine(), 1024 * X + 1e5, 64 * y)
    assert plain.best_params_["kernel"] == scaled.best_params_["kernel"] == "rbf"
    assert min(plain.best_score_, scaled.best_score_) > 0.85
    first = [
        next(point for point in each.cv_results_["params"] if "gamma" in point)
        for each in (plain, scaled)
    ]
    assert (first[1]["C"], first[1]["gamma"]) == (64 * first[0]["C"], first[0]["gamma"] / 1024**2)


@pytest.mark.parametrize(("C", "gamma"), [(11, 5), (-6, -9), (2, 1)])
def test_it_widens_and_refines_until_it_reaches_the_peak(C, gamma):
    def peak(model, X, y):
        if model.kernel == "linear":
            return -1e9
        return -abs(np.log2(model.C) - C) - abs(np.log2(model.gamma) - gamma)

    fitted = search(SVC(), *CIRCLES, scoring=peak, cv=2)
    assert fitted.best_params_ == {"kernel": "rbf", "C": 2.0**C, "gamma": 2.0**gamma}
    assert len(fitted.cv_results_["params"]) < 60


@pytest.mark.parametrize(("lead", "winner"), [(0.09, "linear"), (0.11, "rbf")])
def test_linear_wins_within_one_standard_error(lead, winner):
    X, y = CIRCLES
    cv = [(np.arange(60, 120), np.arange(size)) for size in (1, 2)]

    def scoring(model, rows, labels):  # the standard error of 0.2 and 0.4 is 0.1
        return 0.2 * len(rows) + lead * (model.kernel == "rbf")

    fitted = search(SVC(), X, y, cv=cv, scoring=scoring)
    assert fitted.best_params_["kernel"] == fitted.best_estimator_.kernel == winner
    assert fitted.best_score_ == pytest.approx(0.3 + lead * (winner == "rbf"))


def test_wide_or_large_data_stays_linear(monkeypatch):
    wide = search(SVC(), *documents())
    monkeypatch.setattr(rule, "MOST_RBF_ROWS", 50)
    for fitted, reason in ((wide, "3,000 features"), (search(SVC(), *CIRCLES), "80 training rows")):
        assert tried(fitted, "kernel") == ["linear"]
        assert f"RBF was not tried: with {reason}" in fitted.summary()


@pytest.mark.parametrize(
    "machine", [LinearSVC(), LinearSVR(), SVC(kernel="precomputed"), SVC(kernel=np.inner)]
)
def test_machines_that_have_only_c_to_choose(machine):
    X, y = mixed_blobs(2, rows=40)
    X[:, 0] += 2 * y
    fitted = search(machine, X @ X.T if getattr(machine, "kernel", "") == "precomputed" else X, y)
    assert list(fitted.best_params_) == ["C"]
    assert fitted.best_score_ > 0.7


def test_the_named_metric_decides():
    scoring = {"flat": lambda model, X, y: float(model.kernel == "linear"), "right": "accuracy"}
    for refit, winner in (("flat", "linear"), ("right", "rbf")):
        assert (
            search(SVC(), *CIRCLES, scoring=scoring, refit=refit).best_params_["kernel"] == winner
        )


@pytest.mark.parametrize("machine", [SVC, LinearSVC])
def test_unscaled_data_gets_advice_and_a_fair_model(machine):
    X, y = datasets.load_wine(return_X_y=True)
    fitted = search(machine(), X, y)
    assert "The features need scaling" in fitted.summary()
    assert fitted.best_score_ > 0.9


def test_it_goes_no_further_once_fits_are_laborious(monkeypatch):
    def more_is_better(model, X, y):
        return np.log(model.C)

    free = search(SVC(), *CIRCLES, scoring=more_is_better, refit=False)
    monkeypatch.setattr(rule, "MOST_STEPS_A_ROW", 0)
    held = search(SVC(), *CIRCLES, scoring=more_is_better, refit=False)
    assert max(tried(free, "C")) == max(tried(held, "C")) * 2 ** (rule.STEP * rule.MOST_WIDENINGS)


def test_nu_stays_feasible_in_every_fold():
    X, y = mixed_blobs(2, rows=50)
    keep = (y == 0) | (np.cumsum(y) <= 4)
    assert np.isfinite(search(NuSVC(), X[keep], y[keep]).cv_results_["mean_test_score"]).all()


def test_constant_rows():
    assert search(SVC(), np.ones((30, 2)), np.arange(30) % 2).best_params_["kernel"] == "linear"


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_which_features_need_scaling(form):
    def needs_scaling(X):
        return measure(Rows(form(X), None, {})).needs_scaling

    cancer = datasets.load_breast_cancer().data
    assert needs_scaling(cancer)
    assert needs_scaling(CIRCLES[0] * [1, 1000])
    assert not needs_scaling(StandardScaler().fit_transform(cancer))
    assert not needs_scaling(MinMaxScaler((-1, 1)).fit_transform(cancer))
    assert not needs_scaling(datasets.load_digits().data)
    assert not needs_scaling(datasets.load_iris().data)
