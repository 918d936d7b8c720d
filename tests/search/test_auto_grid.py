"""PathSearchCV without a grid."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import datasets
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from tests.support.samples import documents
from tests.support.searches import CountingScaler, mixed_blobs
from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, PathSearchCV
from widemargin._search import auto_grid
from widemargin._search.folds import Rows
from widemargin._search.scales import measure

CIRCLES = datasets.make_circles(120, noise=0.1, factor=0.4, random_state=0)
BLOBS = datasets.make_blobs(90, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)


def search(estimator, X, y, **options):
    return PathSearchCV(estimator, **{"cv": 3, "n_jobs": 1} | options).fit(X, y)


def tried(fitted, name):
    return sorted(set(fitted.cv_results_[f"param_{name}"].compressed()))


@pytest.mark.parametrize(("machine", "name"), [(SVC, "C"), (NuSVC, "nu")])
def test_rbf_on_circles_and_linear_on_blobs(machine, name):
    curved, flat = search(machine(), *CIRCLES), search(machine(), *BLOBS)
    assert (curved.best_params_["kernel"], flat.best_params_["kernel"]) == ("rbf", "linear")
    assert set(curved.best_params_) == {"kernel", name, "gamma"}
    assert set(flat.best_params_) == {"kernel", name}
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


def test_wide_data_stays_linear():
    wide = search(SVC(), *documents())
    assert tried(wide, "kernel") == ["linear"]
    assert "RBF was not tried: with 3,000 features" in wide.summary()


@pytest.mark.parametrize("machine", [SVR, NuSVR, LinearSVR])
@pytest.mark.parametrize("factor", [1e-4, 1e4])
def test_the_scale_of_the_targets_does_not_matter(machine, factor):
    X, y = datasets.make_friedman1(90, 5, noise=0.5, random_state=0)
    plain, scaled = search(machine(), X, y), search(machine(), X, factor * y)
    assert plain.best_score_ > 0.55
    assert scaled.best_score_ == pytest.approx(plain.best_score_, abs=0.03)
    assert ("epsilon" in scaled.best_params_) == (machine is SVR)


def test_epsilon_is_searched_unless_it_is_set():
    def peak(model, X, y):
        return -abs(np.log2(model.epsilon) + 8)

    X, y = datasets.make_friedman1(60, 5, random_state=0)
    assert search(SVR(), X, y, scoring=peak).best_params_["epsilon"] == 2**-8
    assert search(SVR(epsilon=0.3), X, y).best_estimator_.epsilon == 0.3
    fixed = search(SVR(), X, y, param_grid={"epsilon": [0.1]}, auto_grid=True)
    assert tried(fixed, "epsilon") == [0.1]


def test_what_a_grid_leaves_open_is_chosen_at_each_of_its_points():
    X, y = CIRCLES
    keep = (y == 0) | (np.cumsum(y) <= 12)
    options = {"scoring": "balanced_accuracy"}
    grid = {"class_weight": [{0: 1, 1: 1e-3}, "balanced"]}
    fitted = search(SVC(), X[keep], y[keep], param_grid=grid, auto_grid=True, **options)
    alone = search(SVC(class_weight="balanced"), X[keep], y[keep], **options)
    assert fitted.best_params_ == alone.best_params_ | {"class_weight": "balanced"}
    assert fitted.best_score_ == alone.best_score_


@pytest.mark.parametrize(
    ("given", "chosen"),
    [
        ({"kernel": "poly", "degree": 2}, {"C", "gamma"}),
        ({"kernel": "linear"}, {"C"}),
        ({"C": 3}, {"kernel", "gamma"}),
        ({"kernel": "rbf", "C": 3, "gamma": 1}, set()),
    ],
)
def test_what_a_grid_names_is_kept(given, chosen):
    grid = {name: [value] for name, value in given.items()}
    fitted = search(SVC(), *CIRCLES, param_grid=grid, auto_grid=True)
    assert all(point | given == point for point in fitted.cv_results_["params"])
    assert fitted.best_params_.keys() - given.keys() == chosen


@pytest.mark.parametrize("machine", [SVC, NuSVC, LinearSVC, SVR, NuSVR, LinearSVR])
def test_several_outputs(machine):
    X = np.random.default_rng(0).normal(size=(90, 3))
    Y = X[:, :2] + 0.5 * X[:, 1:]
    Y = (Y > 0).astype(int) if is_classifier(machine()) else 1e-3 * Y
    fitted = search(machine(), X, Y)
    assert fitted.predict(X).shape == Y.shape
    assert fitted.best_score_ > 0.85


@pytest.mark.parametrize(
    ("machine", "options", "name"),
    [
        (SVC, {}, "accuracy"),
        (SVR, {}, "r2"),
        (SVC, {"scoring": "f1"}, "f1"),
        (SVC, {"scoring": ["f1", "recall"], "refit": "recall"}, "recall"),
        (SVC, {"scoring": ["f1", "recall"], "refit": False}, "f1"),
        (SVC, {"scoring": {"right": "accuracy"}, "refit": "right"}, "accuracy"),
        (SVC, {"scoring": lambda model, X, y: 0}, "<lambda>"),
    ],
)
def test_the_summary_names_the_metric(machine, options, name):
    assert f"scored by {name}." in search(machine(), *CIRCLES, param_grid={}, **options).summary()


def test_the_summary_says_when_accuracy_hides_a_rare_class():
    X, y = CIRCLES[0], np.where(np.arange(120) < 6, "ill", "well")
    words = "rare class: ill has 6 of 120 rows, and always answering well scores 0.95."
    assert words in search(SVC(), X, y, param_grid={}).summary()
    assert "rare" not in search(SVC(), X, y, param_grid={}, scoring="balanced_accuracy").summary()
    assert "rare" not in search(SVC(), *CIRCLES, param_grid={}).summary()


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


def test_it_goes_no_further_once_fits_are_slow(monkeypatch):
    def more_is_better(model, X, y):
        return np.log(model.C)

    free = search(SVC(), *CIRCLES, scoring=more_is_better, refit=False)
    monkeypatch.setattr(auto_grid, "MOST_STEPS_A_ROW", 0)
    held = search(SVC(), *CIRCLES, scoring=more_is_better, refit=False)
    assert max(tried(free, "C")) == max(tried(held, "C")) * 2 ** (
        auto_grid.STEP * auto_grid.MOST_WIDENINGS
    )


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
