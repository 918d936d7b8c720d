"""Folds that are solved together get GridSearchCV's scores, without an estimator for each."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import metrics
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support.searches import assert_same_results, both, mixed_blobs
from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, PathSearchCV
from widemargin._search import trial
from widemargin._search.candidates import final_step

TOL = 1e-9
ERROR = "neg_mean_absolute_error"


@pytest.fixture
def separate(monkeypatch):
    """The folds that were fitted one by one."""
    folds, real = [], trial._try
    monkeypatch.setattr(trial, "_try", lambda *a: folds.append(a[1].number) or real(*a))
    return folds


def data(machine, classes=3):
    X, y = mixed_blobs(classes, 24 // classes)
    return X, np.array(["a", "b", "c"])[y] if is_classifier(machine) else y + np.sin(3 * X[:, 1])


def mean_value(y, values):
    """A metric that moves with every decision value."""
    return np.mean(values * np.arange(1, 1 + np.size(values)).reshape(np.shape(values)))


VALUES = metrics.make_scorer(mean_value, response_method=("decision_function", "predict"))


@pytest.mark.parametrize(
    ("machine", "grid"),
    [
        (SVC(), {"gamma": ["scale", "auto"], "class_weight": ["balanced"]}),
        (SVC(decision_function_shape="ovo"), {"kernel": ["linear", "sigmoid"]}),
        (make_pipeline(StandardScaler(), SVC()), {}),
        (make_pipeline(StandardScaler(), LinearSVR()), {}),
        (NuSVC(), {"nu": [0.7]}),
        (SVR(), {"C": [10], "kernel": ["rbf", "poly"]}),
        (NuSVR(), {"gamma": [0.3]}),
        (LinearSVC(), {"C": [0.1, 1], "class_weight": ["balanced"]}),
        (LinearSVC(), [{"multi_class": ["crammer_singer"]}, {"penalty": ["l1"]}]),
        (LinearSVR(), {"loss": ["epsilon_insensitive", "squared_epsilon_insensitive"]}),
    ],
)
def test_leave_one_out(machine, grid, separate):
    scoring = {"own": "accuracy" if is_classifier(machine) else ERROR, "values": VALUES}
    options = {"cv": LeaveOneOut(), "scoring": scoring, "refit": False}
    final_step(machine)[1].tol = TOL
    both(machine, grid, *data(machine), **options)
    assert separate == []


@pytest.mark.parametrize("cache_size", ["auto", 0.01], ids=["shared matrix", "computed"])
@pytest.mark.parametrize(
    "machine", [SVC(C=0.5), SVC(gamma=0.2), SVC(kernel="poly", coef0=1, C=0.05), NuSVR(nu=0.8)]
)
def test_folds_share_the_sums_of_many_support_vectors(machine, cache_size, separate):
    X, y = np.random.default_rng(0).normal(size=(80, 4)), np.arange(80) % 2
    X[7] *= 4  # which moves gamma="scale" beyond the range that the other folds share
    machine = clone(machine).set_params(tol=1e-10, cache_size=cache_size)
    ours, theirs = both(machine, {}, X, y, cv=LeaveOneOut(), scoring=VALUES)
    assert_same_results(ours, theirs, 1e-8)
    assert len(ours.best_estimator_.support_) > 60
    assert separate == []


@pytest.mark.parametrize("cv", [LeaveOneOut(), KFold(20)], ids=type)
@pytest.mark.parametrize("gamma", ["scale", 0.5])
def test_the_pairs_that_are_left_out_change_no_vote(gamma, cv, separate):
    X, y = np.random.default_rng(0).normal(size=(72, 2)), np.arange(72) % 8  # so there are ties
    scoring = metrics.make_scorer(mean_value)
    both(SVC(C=10, gamma=gamma, tol=TOL), {}, X, y, cv=cv, scoring=scoring)
    assert separate == []


@pytest.mark.parametrize("machine", [SVC, NuSVC, LinearSVC])
def test_a_row_that_a_fold_repeats_counts_as_often(machine, separate):
    cv = [([*range(18), 0, 0, 5], [*range(18, 24)])]
    both(machine(tol=TOL, class_weight="balanced"), {}, *data(SVC()), cv=cv, scoring=VALUES)
    assert separate == []


@pytest.mark.parametrize("link", [np.positive, np.sin])
def test_a_precomputed_kernel_that_is_semidefinite_or_not(link, separate):
    X, y = data(SVC(), 2)
    both(SVC(kernel="precomputed", tol=TOL), {}, link(X @ X.T), y, cv=LeaveOneOut(), scoring=VALUES)
    assert separate == []


@pytest.mark.parametrize("machine", [SVC(), LinearSVC(), SVR(), LinearSVR()])
def test_several_outputs_on_sparse_rows(machine, separate):
    X, y = mixed_blobs(rows=8)
    scoring = {"own": "accuracy" if is_classifier(machine) else ERROR, "values": VALUES}
    options = {"cv": LeaveOneOut(), "scoring": scoring, "refit": False}
    both(machine.set_params(tol=TOL), {}, sp.csr_array(X), np.eye(3, dtype=int)[y], **options)
    assert separate == []


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "cv", [KFold(5), ShuffleSplit(2, test_size=8, train_size=12, random_state=0)]
)
@pytest.mark.parametrize(
    ("machine", "scoring"),
    [
        (SVC(), ["accuracy", "f1_macro", "roc_auc", "balanced_accuracy", "matthews_corrcoef"]),
        (SVR(), ["r2", "neg_root_mean_squared_error", "neg_max_error", "explained_variance"]),
    ],
)
def test_scorers(machine, scoring, cv, weighted, separate):
    X, y = data(machine, 2)
    fit = {"sample_weight": 1.0 + np.arange(24) % 3} if weighted else {}
    X, y = pd.DataFrame(X), pd.Series(y, index=np.arange(24)[::-1])
    both(machine.set_params(tol=TOL), {}, X, y, fit, cv=cv, scoring=scoring, refit=False)
    assert separate == []


@pytest.mark.parametrize("label", ["a", "b"])
def test_the_positive_label_signs_the_decision_values(label, separate):
    scoring = metrics.make_scorer(
        metrics.average_precision_score, response_method="decision_function", pos_label=label
    )
    both(SVC(tol=TOL), {}, *data(SVC(), 2), cv=2, scoring=scoring)
    assert separate == []


@pytest.mark.parametrize("machine", [SVC(), LinearSVC(), make_pipeline(StandardScaler(), SVC())])
def test_a_fold_that_loses_a_class_is_fitted_by_itself(machine, separate):
    X, y = data(machine)
    y[5] = "d"
    final_step(machine)[1].tol = TOL
    both(machine, {}, X, y, cv=LeaveOneOut())
    assert separate == [5]


@pytest.mark.parametrize(
    ("machine", "factor"), [(SVR(C=1e-3, epsilon=0), 1e-4), (LinearSVR(tol=0.01), 1)]
)
def test_a_loose_tolerance_lets_no_test_row_leak_in(machine, factor):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 30)), factor * rng.normal(size=40)
    search = PathSearchCV(machine, {}, cv=LeaveOneOut(), scoring=ERROR).fit(X, y)
    assert -search.best_score_ > 0.9 * np.abs(y - np.median(y)).mean()


def test_nor_do_decision_values_that_are_smaller_than_the_tolerance():
    X, y = np.random.default_rng(0).normal(size=(120, 50)), np.arange(120) % 3 == 0
    both(SVC(), {"C": [1e-3]}, X, y, cv=20, scoring="roc_auc")


@pytest.mark.parametrize("machine", [SVR(), LinearSVR()])
def test_threads_change_no_score(machine):
    options = {"cv": LeaveOneOut(), "scoring": ERROR}
    one, many = (PathSearchCV(machine, {}, n_jobs=n, **options).fit(*data(machine)) for n in (1, 5))
    assert_same_results(one, many, 0)


@pytest.mark.parametrize(
    ("machine", "labels", "scoring"),
    [
        (SVR(), [0, 1], "accuracy"),
        (
            SVC(),
            [0, 1],
            metrics.make_scorer(metrics.accuracy_score, response_method="decision_function"),
        ),
        (SVC(), ["a", "b"], metrics.make_scorer(metrics.roc_auc_score)),
        (SVR(), [0.5, 1.5], metrics.make_scorer(metrics.roc_auc_score)),
    ],
)
def test_a_metric_refuses_what_it_would_in_a_fold_by_itself(machine, labels, scoring):
    X, y = mixed_blobs(2, 20)
    cv = KFold(2, shuffle=True, random_state=0)
    search = PathSearchCV(machine, {"C": [1]}, scoring=scoring, cv=cv, error_score="raise")
    with pytest.raises(ValueError, match=r"continuous|string"):
        search.fit(X, np.take(labels, y))
