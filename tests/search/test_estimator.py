"""PathSearchCV with a grid, against GridSearchCV."""

import doctest
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning, NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneOut,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from tests.support.samples import blobs, targets_for
from tests.support.searches import CountingScaler, assert_same_results, both, mixed_blobs
from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, PathSearchCV

TOL = 1e-9
GRID = {"C": [10, 0.1, 1], "gamma": [0.1, "scale"]}


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize(
    ("machine", "grid"),
    [
        (SVC, GRID),
        (NuSVC, {"nu": [0.6, 0.8], "kernel": ["linear", "rbf"]}),
        (SVR, [{"C": [1, 3]}, {"kernel": ["poly"], "degree": [2], "epsilon": [0.1, 0.3]}]),
        (NuSVR, {"nu": [0.2, 0.6], "C": np.array([0.5, 2])}),
        (LinearSVC, {"C": [3, 0.01, 0.3], "loss": ["hinge", "squared_hinge"]}),
        (LinearSVR, {"C": [3, 0.01, 0.3], "epsilon": [0, 0.2]}),
    ],
)
def test_every_machine_matches(machine, grid, form):
    X, y = mixed_blobs()
    y = y if machine is LinearSVC else targets_for(machine, y)
    ours, theirs = both(machine(tol=TOL), grid, form(X), y, cv=3)
    assert ours.best_params_ == theirs.best_params_
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-5)
    assert ours.best_estimator_.get_params() == theirs.best_estimator_.get_params()
    np.testing.assert_array_equal(ours.predict(form(X)), theirs.predict(form(X)))


@pytest.mark.parametrize(
    "cv",
    [
        GroupKFold(3),
        LeaveOneOut(),
        ShuffleSplit(2, train_size=0.5, test_size=0.2, random_state=0),
        TimeSeriesSplit(2),
        PredefinedSplit(np.arange(24) % 3 - 1),
        [(np.arange(24) < 16, np.arange(24) >= 16)],
        [([*range(12), 0, 0, 5], [-1, -2, -3])],
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_any_splitter(cv):
    X, y = mixed_blobs(rows=8)
    fit = {"groups": np.arange(24) // 4}
    both(SVR(tol=TOL), {"C": [1, 9]}, X, y, fit, cv=cv, scoring="neg_mean_absolute_error")


def fewest_vectors(model, X, y):
    return -len(model[-1].support_) + model.score(X, y) + X[:, 0].mean()


def two_metrics(model, X, y):
    return {"right": model.score(X, y), "margin": model.decision_function(X).mean()}


@pytest.mark.parametrize(
    ("scoring", "refit"),
    [
        ("roc_auc", True),
        ("neg_log_loss", True),
        ("f1", False),
        (fewest_vectors, True),
        (two_metrics, "margin"),
        (["accuracy", "roc_auc"], "roc_auc"),
        ({"own": fewest_vectors, "f1": "f1"}, False),
        (None, lambda results: 1),
    ],
)
def test_any_scorer(scoring, refit):
    X, y = mixed_blobs(2)
    machine = SVC(tol=TOL, probability=scoring == "neg_log_loss", random_state=0)
    model = make_pipeline(StandardScaler(), machine)
    options = {"scoring": scoring, "refit": refit, "return_train_score": True, "cv": 3}
    ours, theirs = both(model, {"svc__C": [0.1, 10]}, 5 * X + 3, y, **options)
    attributes = [{name for name in vars(s) if name.endswith("_")} for s in (ours, theirs)]
    assert attributes[0] == attributes[1]
    assert getattr(ours, "best_index_", None) == getattr(theirs, "best_index_", None)


@pytest.mark.parametrize("scoring", [None, fewest_vectors])
def test_a_transformer_that_overwrites_its_input(scoring):
    X, y = mixed_blobs()
    model = make_pipeline(StandardScaler(copy=False), SVC(tol=TOL))
    both(model, {"svc__C": [0.1, 1, 10]}, 5 * X + 3, y, scoring=scoring)


def test_sample_weights():
    X, y = mixed_blobs()
    weights = np.random.default_rng(0).integers(4, size=len(y))
    machine = SVC(tol=TOL, class_weight="balanced")
    weighted, _ = both(machine, GRID, X, y, {"sample_weight": weights})
    plain = PathSearchCV(machine, GRID).fit(X, y)
    assert (weighted.cv_results_["mean_test_score"] != plain.cv_results_["mean_test_score"]).any()

    pipeline = Pipeline([("nothing", "passthrough"), ("svc", machine)])
    grid = {f"svc__{name}": values for name, values in GRID.items()}
    both(pipeline, grid, X, y, {"svc__sample_weight": weights})
    unprefixed = PathSearchCV(pipeline, grid).fit(X, y, sample_weight=weights)
    np.testing.assert_array_equal(
        unprefixed.cv_results_["mean_test_score"], weighted.cv_results_["mean_test_score"]
    )
    np.testing.assert_array_equal(unprefixed.decision_function(X), weighted.decision_function(X))


def test_metadata_routing():
    X, y = mixed_blobs()
    fit = {"w": np.random.default_rng(0).random(len(y)) ** 4, "groups": np.arange(len(y)) % 7}
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight="w"),
            SVC(tol=TOL).set_fit_request(sample_weight="w"),
        )
        scoring = make_scorer(accuracy_score).set_score_request(sample_weight="w")
        both(model, {"svc__C": [1, 30]}, X, y, fit, cv=GroupKFold(3), scoring=scoring)


def test_transformers_are_fitted_once_a_fold_and_setting_on_training_rows():
    X, y = mixed_blobs()
    model = make_pipeline(CountingScaler(), SVC())
    grid = {"countingscaler__with_std": [True, False], "svc__C": [1, 2, 3], "svc__gamma": [1, 2]}
    splits = list(ShuffleSplit(3, random_state=0).split(X))
    with CountingScaler.recording() as seen:
        PathSearchCV(model, grid, cv=splits, refit=False).fit(X, y)
    assert sorted(seen) == sorted(2 * [X[train].tobytes() for train, _ in splits])


def test_a_grid_may_replace_steps_of_a_nested_pipeline():
    X, y = mixed_blobs()
    inner = Pipeline([("reduce", PCA(2)), ("last", SVC(tol=TOL))])
    grid = {
        "scale": [MinMaxScaler(), "passthrough"],
        "inner__reduce__n_components": [1, 2],
        "inner__last": [SVC(tol=TOL), LinearSVC(tol=TOL), svm.LinearSVC(dual=False)],
        "inner__last__C": [0.1, 10],
    }
    both(Pipeline([("scale", StandardScaler()), ("inner", inner)]), grid, X, y, cv=2)


def test_text_and_given_kernels():
    X, y = mixed_blobs()
    texts = [" ".join(f"w{at}x{int(value + 9)}" for at, value in enumerate(row)) for row in X]
    both(make_pipeline(TfidfVectorizer(), SVC(tol=TOL)), {"svc__C": [1, 9]}, texts, y)
    both(SVC(kernel="precomputed", tol=TOL), {"C": [0.01, 1]}, X @ X.T, y)
    both(SVC(tol=TOL), {"kernel": ["poly", "sigmoid", lambda A, B: A @ B.T]}, X, y)

    def common_words(left, right):
        return [[len(set(a.split()) & set(b.split())) for b in right] for a in left]

    both(SVC(kernel=common_words, tol=TOL), {"C": [0.1, 1]}, texts, y, cv=2)


@pytest.mark.parametrize(
    ("machine", "grid", "named"),
    [
        (SVC(kernel="linear"), {"C": [1, np.inf]}, "C=inf.*NotSeparableError"),
        (SVC(), {"gamma": [1, "wrong"]}, "gamma='wrong'"),
        (LinearSVC(), {"C": [1, -1]}, "C=-1"),
        (NuSVC(), {"nu": [0.5, 1.5]}, "nu=1.5"),
    ],
)
@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_a_failure_is_reported_and_the_others_go_on(machine, grid, named):
    X, y = mixed_blobs()
    with pytest.warns(FitFailedWarning, match=f"(?s)5 of 10 fits failed.*{named}"):
        search = PathSearchCV(machine, grid).fit(X, y)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [False, True]
    assert search.cv_results_["rank_test_score"].tolist() == [1, 2]
    assert "1 candidate failed" in search.summary()
    with pytest.raises(ValueError, match=r"must be|cannot be separated"):
        clone(search).set_params(error_score="raise").fit(X, y)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.FitFailedWarning")
def test_transformers_and_scorers_that_fail():
    X, y = mixed_blobs()
    grid = {"pca__n_components": [2, 99]}
    ours, _ = both(make_pipeline(PCA(), SVC()), grid, X, y, scoring=two_metrics, refit="right")
    assert np.isnan(ours.cv_results_["mean_test_margin"]).tolist() == [False, True]
    categories = np.column_stack([y, np.arange(len(y)) == 0])
    with pytest.warns(UserWarning, match="(?s)Scoring failed.*unknown categories"):
        ours = PathSearchCV(make_pipeline(OneHotEncoder(), SVC()), {}, error_score=-1).fit(
            categories, y
        )
    assert ours.best_score_ == pytest.approx((4 - 1) / 5)


@pytest.mark.parametrize("grid", [{"C": [1, 2]}, None])
def test_a_search_that_fails_changes_nothing(grid):
    X, y = mixed_blobs()
    search = PathSearchCV(SVC(), grid, cv=2).fit(X, y)
    before = dict(vars(search))
    with pytest.raises(ValueError, match=r"(?s)All the \d+ fits failed.*NaN"):
        search.fit(np.where(X > 1, np.nan, X), y)
    assert all(vars(search)[name] is value for name, value in before.items())
    assert not hasattr(search.set_params(refit=False).fit(X, y), "best_estimator_")


def test_a_fit_that_stops_short_warns_once_with_its_candidate():
    with pytest.warns(ConvergenceWarning, match="With max_iter=1: .*max_iter") as caught:
        PathSearchCV(SVC(), {"max_iter": [1, -1]}, refit=False).fit(*mixed_blobs(2))
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("search", "error", "message"),
    [
        (PathSearchCV(svm.SVC()), TypeError, "needs a widemargin.*sklearn.svm"),
        (PathSearchCV(make_pipeline(PCA(), OneClassSVM())), TypeError, "OneClassSVM"),
        (PathSearchCV(SVC(), {"c": [1]}), ValueError, "Invalid parameter 'c'"),
        (PathSearchCV(SVC(), {"C": 1}), TypeError, "list"),
        (PathSearchCV(SVC(), []), ValueError, "nothing to try"),
        (PathSearchCV(SVC(), cv=[]), ValueError, "no folds"),
        (PathSearchCV(SVC(), max_time=0), ValueError, "max_time"),
        (PathSearchCV(CalibratedClassifierCV()), TypeError, "needs a widemargin"),
        (PathSearchCV(SVC(), n_jobs=0), ValueError, "n_jobs"),
        (PathSearchCV(SVC(), scoring=["f1", "accuracy"]), ValueError, "refit"),
    ],
)
def test_misuse(search, error, message):
    with pytest.raises(error, match=message):
        search.fit(*blobs())
    with pytest.raises(NotFittedError):
        search.summary()


def test_a_subclass_keeps_its_own_fit():
    class Flipped(SVC):
        def fit(self, X, y):
            return super().fit(X, 1 - y)

    ours, _ = both(Flipped(), {"C": [1, 2]}, *mixed_blobs(2))
    assert ours.best_score_ < 0.5


def test_threads_pickles_nesting_and_progress(capsys):
    X, y = mixed_blobs()
    X = pd.DataFrame(X, columns=["a", "b", "c"])
    filters = list(warnings.filters)
    one, many = (PathSearchCV(SVR(), GRID, n_jobs=n, verbose=n > 1).fit(X, y) for n in (1, 7))
    assert warnings.filters == filters
    assert "30/30" in capsys.readouterr().err
    assert_same_results(one, many, 0)
    copy = pickle.loads(pickle.dumps(many))
    assert copy.summary() == one.summary()
    assert copy.feature_names_in_.tolist() == ["a", "b", "c"]
    nested = [
        cross_val_score(s(SVC(), GRID, cv=2), X, y, cv=2) for s in (PathSearchCV, GridSearchCV)
    ]
    np.testing.assert_array_equal(*nested)


@pytest.mark.parametrize(("machine", "error_score"), [(SVC, "raise"), (LinearSVR, np.nan)])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks_pass_as_far_as_for_grid_search(machine, error_score):
    def passed(kind):
        search = kind(machine(), {"C": [0.1, 1]}, cv=2, n_jobs=1, error_score=error_score)
        results = check_estimator(search, on_fail=None)
        return {result["check_name"] for result in results if result["status"] == "passed"}

    theirs = passed(GridSearchCV)
    assert len(theirs) > 30
    assert theirs - passed(PathSearchCV) == set()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_an_old_pickle_has_the_new_parameters():
    old = pickle.loads((Path(__file__).parents[1] / "fixtures/format1/search.pickle").read_bytes())
    assert old.get_params().keys() == PathSearchCV(SVC()).get_params().keys()
    assert repr(old) == repr(clone(old))
    assert "max_time" not in repr(old)
    assert_same_results(old.fit(*mixed_blobs()), clone(old).fit(*mixed_blobs()), 0)


@pytest.mark.parametrize("machine", [SVC, NuSVC, LinearSVC, SVR, NuSVR, LinearSVR])
def test_several_outputs(machine):
    X, y = mixed_blobs()
    grid = {"nu": [0.3, 0.4]} if machine is NuSVC else {"C": [0.1, 10]}
    ours, theirs = both(machine(tol=TOL), grid, X, np.eye(3, dtype=int)[y], cv=3)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_the_docstring_example():
    example = doctest.DocTestParser().get_doctest(PathSearchCV.__doc__, {}, "search", None, 0)
    result = doctest.DocTestRunner().run(example)
    assert (result.failed, result.attempted > 0) == (0, True)
