"""Wide problems that plain coordinate descent does not finish. Steps are counted, not timed."""

import numpy as np
import pytest
import scipy.sparse as sp

from tests.support import linear_oracle as oracle
from tests.support.hooks import multipliers
from tests.support.samples import documents
from widemargin import LinearSVC, LinearSVR


def word_counts(rows=400, words=2500):
    """Zipf's law, over documents of very different lengths, some of which quote others."""
    rng, y = np.random.default_rng(0), np.arange(rows) % 4
    rates = 1 / np.arange(1, words + 1) * rng.lognormal(0, 0.3, (4, words))
    counts = rng.poisson(rng.lognormal(2.5, 1, (rows, 1)) * rates[y]).astype(float)
    counts[:20] += counts[20:40] * 3
    return sp.csr_array(counts), y


@pytest.mark.parametrize("penalize_intercept", [True, False])
@pytest.mark.parametrize("kind", ["hinge", "crammer_singer", "epsilon"])
def test_word_counts_converge(kind, penalize_intercept):
    X, y = word_counts()
    model = oracle.KINDS[kind](penalize_intercept=penalize_intercept, warm_start=True)
    y = oracle.targets(model, y)
    oracle.assert_optimal(model.fit(X, y), X, y)
    assert model.n_iter_ < (50 if kind == "crammer_singer" else 200)


@pytest.mark.parametrize("penalize_intercept", [True, False])
def test_crammer_singer_on_many_classes(penalize_intercept):
    rng, y = np.random.default_rng(0), np.arange(1000) % 100
    X = rng.normal(size=(100, 24))[y] + rng.normal(size=(1000, 24))
    model = oracle.KINDS["crammer_singer"](penalize_intercept=penalize_intercept, warm_start=True)
    oracle.assert_optimal(model.fit(X, y), X, y)
    assert model.n_iter_ <= 3


@pytest.mark.parametrize("columns", ["far from zero", "correlated"])
def test_crammer_singer_on_raw_columns(columns):
    rng, y = np.random.default_rng(0), np.arange(2000) % 30
    X = 0.3 * rng.normal(size=(30, 100))[y] + rng.normal(size=(2000, 100))
    mixing = rng.normal(size=(100, 100)) * np.logspace(1, -2, 100)[:, None]
    X = X @ mixing if columns == "correlated" else X + 100
    model = oracle.KINDS["crammer_singer"](warm_start=True)
    oracle.assert_optimal(model.fit(X, y), X, y)


def test_crammer_singer_on_classes_that_can_only_just_be_separated():
    rng, y = np.random.default_rng(0), np.arange(1400) % 8
    X = 0.05 * rng.normal(size=(8, 260))[y] + rng.normal(size=(1400, 260))
    X = X * np.logspace(0, -1.5, 260) @ np.linalg.qr(rng.normal(size=(260, 260)))[0]
    model = oracle.KINDS["crammer_singer"](C=50, warm_start=True)
    oracle.assert_optimal(model.fit(X, y), X, y)


@pytest.mark.parametrize("form", [sp.csr_array, np.float32, np.asarray])
@pytest.mark.parametrize("tol", [1e-4, 1e-10])
def test_l1_with_many_weights_in_use(form, tol):
    X, y = word_counts()
    X = form(X.toarray())
    model = LinearSVC(penalty="l1", C=1, tol=tol, warm_start=True).fit(X, y)
    oracle.assert_optimal(model, X, y)
    assert 0 < np.count_nonzero(model.coef_) < len(y) * 4


def test_the_default_regression_interpolates_counts():
    X, y = word_counts()
    model = LinearSVR(warm_start=True).fit(X, y)
    oracle.assert_optimal(model, X, y)
    assert np.median(np.abs(model.predict(X) - y)) < 1e-4


@pytest.mark.parametrize("penalize_intercept", [True, False])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("unit", [1, 1e6], ids=["years", "seconds"])
def test_text_beside_a_column_of_times(unit, loss, penalize_intercept):
    X, y = documents(600, 2500)
    X = sp.hstack([X, unit * (1700 + np.arange(600)[:, None] * 7 % 31)], "csr")
    model = LinearSVC(loss=loss, penalize_intercept=penalize_intercept, warm_start=True).fit(X, y)
    problem, _ = next(oracle.problems(model, X, y))
    primal = problem.primal(oracle.model_of(model))
    assert primal - problem.dual(multipliers(model)) <= 1.01 * model.tol * primal
    assert model.n_iter_ < 200
