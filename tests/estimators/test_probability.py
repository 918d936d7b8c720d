import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss

from tests.support.samples import CLASSIFIERS, blobs, noise
from widemargin import SVC, LinearSVC, NuSVC
from widemargin._common.calibration import NEVER_HELD_OUT, Calibration, assign_folds
from widemargin._common.context import Context
from widemargin._common.task import Task
from widemargin._core import Readout, ReadoutKind, fit_sigmoids


@pytest.mark.parametrize("machine", CLASSIFIERS)
@pytest.mark.parametrize("classes", [2, 4])
def test_log_loss_is_near_the_least_possible(machine, classes):
    (X, y), (queries, truth) = blobs(classes, 400), blobs(classes, 2000, seed=1)
    model = machine(probability=True, random_state=0, kernel="linear").fit(X, y)
    likelihood = np.exp(-((queries[:, :1] - 2 * np.arange(classes)) ** 2) / 2)
    least = log_loss(truth, likelihood / likelihood.sum(axis=1, keepdims=True))
    probabilities = model.predict_proba(queries)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(queries)), probabilities)
    assert log_loss(truth, probabilities) < 1.04 * least


def test_an_overfitted_model_is_not_overconfident():
    X, y = noise(400)
    model = SVC(C=1000, probability=True, random_state=0).fit(X, y)
    assert np.abs(model.predict_proba(X) - 0.5).max() < 0.2


def fit_sigmoid(scores, positive, weights):
    task = Task(weights, positive, np.ones(2))
    return np.ravel(fit_sigmoids(scores[:, None], task, [1], Context.start(None)))


@pytest.mark.parametrize("rows", [4, 30, 20_000])
@pytest.mark.parametrize("apart", [3, 100])
def test_the_sigmoid_has_the_greatest_likelihood(rows, apart):
    rng, positive = np.random.default_rng(0), np.arange(rows) % 3 == 0
    scores, weights = 1e3 + rng.standard_t(2, rows) / 3 + apart * positive, rng.uniform(1, 2, rows)
    slope, offset = fit_sigmoid(scores, positive, weights)
    above, below = positive.sum(), (~positive).sum()
    targets = np.where(positive, (above + 1) / (above + 2), 1 / (below + 2))
    residuals = (expit(-(slope * scores + offset)) - targets) * weights / weights.sum()
    standard = (scores - scores.mean()) / scores.std()
    np.testing.assert_allclose([residuals.sum(), residuals @ standard], 0, atol=2e-7)


@pytest.mark.parametrize("machine", CLASSIFIERS)
@pytest.mark.parametrize(
    ("sizes", "features"), [([30, 25], 3), ([3, 9, 12, 7, 8, 9, 20], 3), ([130, 140, 150], 200)]
)
def test_sigmoids_are_those_of_separate_fits_to_the_folds(machine, sizes, features):
    rng, y = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(y), features)) + 2 * rng.normal(size=(len(sizes), features))[y] / 9
    X[:, 0] += 2 * y
    weights = rng.uniform(0.5, 2, len(y))
    params = {"gamma": 0.5 / features, "tol": 1e-4, "decision_function_shape": "ovo"}
    params |= {"nu": 0.15} if machine is NuSVC else {"class_weight": {0: 3}}
    model = machine(probability=True, random_state=0, **params).fit(X, y, weights)
    folds, scores = assign_folds(y, weights, 0), np.zeros((len(y), len(model.probA_)))
    for fold in np.unique(folds):
        kept = (folds != fold) | (fold == NEVER_HELD_OUT)
        apart = machine(**params).fit(X, y, weights * kept)
        scores[folds == fold] = apart.decision_function(X[folds == fold]).reshape(-1, len(scores.T))
    scores *= -1 if len(sizes) == 2 else 1  # in LIBSVM's signs
    for pair, (first, second) in enumerate(zip(*np.triu_indices(len(sizes), 1), strict=True)):
        own = weights * np.isin(y, [first, second])
        expected = fit_sigmoid(scores[:, pair], y == first, own)
        np.testing.assert_allclose([model.probA_[pair], model.probB_[pair]], expected, atol=5e-3)


@pytest.mark.parametrize("classes", [2, 300])
def test_a_calibration_with_no_time_says_so_and_keeps_the_order_of_the_scores(classes):
    X, y = blobs(classes, 6)
    model = SVC(warm_start=True).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="max_time") as seen:
        model.set_params(probability=True, max_time=1e-9).fit(X, y)
    assert "calibration" in str(seen[-1].message)
    assert model.fit_status_ == 1
    assert (model.probA_ < 0).all()
    np.testing.assert_allclose(model.predict_proba(X[:3]).sum(axis=1), 1)


def test_the_sigmoid_is_recovered():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=50_000) * 30
    positive = rng.random(50_000) < expit(0.1 * scores - 0.5)
    assert fit_sigmoid(scores, positive, np.ones(50_000)) == pytest.approx((-0.1, 0.5), rel=0.05)


def test_coupling_recovers_consistent_probabilities():
    p = np.random.default_rng(0).dirichlet(np.ones(6), 10)
    first, second = np.triu_indices(6, 1)
    sigmoids = Calibration(-np.ones(15), np.zeros(15), np.ones(6, bool))
    readout = Readout(ReadoutKind.coupled, 15, 6, calibration=sigmoids)
    coupled = readout.apply(np.log(p[:, first] / p[:, second]), Context.start(1))
    np.testing.assert_allclose(coupled, p, atol=1e-12)


def test_prob_a_and_b_have_libsvms_signs():
    X, y = blobs(rows=50)
    model = SVC(probability=True, random_state=0).fit(X[20:], y[20:])
    first = 1 / (1 + np.exp(model.probA_ * -model.decision_function(X) + model.probB_))
    np.testing.assert_allclose(model.predict_proba(X)[:, 0], first)
    assert model.probA_[0] < 0


@pytest.mark.parametrize("machine", [*CLASSIFIERS, LinearSVC])
def test_sample_weights_count_in_the_probabilities_and_class_weights_do_not(machine):
    X, y = blobs(rows=700)
    X, y = X[:753] * [0.5, 1, 1], y[:753]  # 7% are positive
    model = machine(probability=True, class_weight="balanced", random_state=0)
    assert model.fit(X, y).predict(X).mean() > 0.15
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.015)
    weights = np.where(y == 1, 4.0, 1.0)
    found = np.average(model.fit(X, y, weights).predict_proba(X)[:, 1], weights=weights)
    assert found == pytest.approx(np.average(y, weights=weights), abs=0.03)


@pytest.mark.parametrize("machine", [*CLASSIFIERS, LinearSVC])
def test_probability_never_changes_predict(machine):
    y = np.repeat(np.arange(6), [1, 2, 3, 8, 12, 20])
    X = 10 * np.eye(6)[y] + np.random.default_rng(0).normal(scale=0.1, size=(len(y), 6))
    queries = np.random.default_rng(1).uniform(0, 10, (500, 6))
    plain = machine(class_weight="balanced").fit(X, y)
    model = machine(class_weight="balanced", probability=True, random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)
    np.testing.assert_array_equal(model.predict(queries), plain.predict(queries))


@pytest.mark.parametrize("machine", [*CLASSIFIERS, LinearSVC])
def test_a_calibration_cut_short_shows_in_fit_status(machine):
    X, y = noise(200)
    model = machine(warm_start=True, random_state=0).fit(X, y)
    assert model.fit_status_ == 0
    with pytest.warns(ConvergenceWarning, match="calibration did not reach"):
        model.set_params(probability=True, max_iter=0).fit(X, y)
    assert set(model.report_.status) == {"optimal"}
    assert model.fit_status_ == pickle.loads(pickle.dumps(model)).fit_status_ == 1


@pytest.mark.parametrize("machine", CLASSIFIERS)
@pytest.mark.parametrize("rows", [1, 2, 3, 5])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("gamma", ["scale", 100])
def test_the_sigmoid_is_never_inverted(machine, rows, classes, gamma):
    X, y = blobs(classes, rows)
    X[:, 0] += 10 * y
    model = machine(probability=True, random_state=0, gamma=gamma).fit(X, y)
    assert (model.probA_ < 0).all()
    np.testing.assert_array_equal(model.predict(X), y)


def test_a_fold_that_falls_short_of_a_feasible_nu_takes_its_largest():
    (X, y), ones = blobs(rows=21), np.ones(42)
    params = {"gamma": 0.2, "tol": 1e-9}
    model = NuSVC(nu=1, probability=True, random_state=0, **params).fit(X, y)
    folds, scores, largest = assign_folds(y, ones, 0), np.empty(42), []
    for kept in folds != np.arange(5)[:, None]:
        largest.append(2 * np.bincount(y[kept]).min() / kept.sum())
        alone = NuSVC(nu=largest[-1], **params).fit(X[kept], y[kept])
        scores[~kept] = alone.decision_function(X[~kept])
    assert min(largest) < 1
    assert model.fit_status_ == 0
    expected = fit_sigmoid(-scores, y == 0, ones)
    np.testing.assert_allclose([*model.probA_, *model.probB_], expected, atol=1e-5)


def test_a_seed_fixes_the_result_in_any_thread():
    X, y = load_digits(n_class=4, return_X_y=True)

    def probabilities(seed):
        return SVC(probability=True, random_state=seed).fit(X, y).predict_proba(X)

    with ThreadPoolExecutor(4) as pool:
        *same, other = pool.map(probabilities, [3, 3, 3, 4])
    for result in same:
        np.testing.assert_array_equal(result, probabilities(3))
    assert not np.array_equal(other, same[0])


def test_probabilities_need_a_fit_that_asked_for_them():
    X, y = blobs()
    model = SVC(probability=True).fit(X, y).set_params(probability=False).fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert model.probA_.size == 0
    with pytest.raises(NotFittedError, match="probability=True"):
        model.set_params(probability=True).predict_proba(X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("machine", [*CLASSIFIERS, LinearSVC])
def test_slices_of_no_time_finish_the_calibration(machine):
    X, y = blobs(3, 60)
    model = machine(probability=True, random_state=0, warm_start=True, max_time=1e-9)
    assert any(model.fit(X, y).fit_status_ == 0 for _ in range(300))
    whole = machine(probability=True, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), whole.predict_proba(X), atol=0.02)
