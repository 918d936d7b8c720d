"""How far any library's model is from the optimum, recomputed in float64."""

from itertools import combinations, islice

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils import gen_batches

PAIRS_CHECKED = 3
ON_BOUND = 1e-7


def _sums(model, gamma, X, coefficients):
    used = np.flatnonzero(coefficients)
    vectors, params = X[used], {"gamma": gamma, "degree": model.degree, "coef0": model.coef0}
    return np.concatenate(
        [
            pairwise_kernels(X[rows], vectors, model.kernel, filter_params=True, **params)
            @ coefficients[used]
            for rows in gen_batches(X.shape[0], 500)
        ]
    )


def spread(slopes, values, low, high, epsilon=0.0):
    """The largest gain from raising one coefficient and lowering another."""
    near = ON_BOUND * np.abs(values).max()
    to_raise = (slopes + epsilon * np.where(values < -near, -1, 1))[values < high - near]
    to_lower = (slopes + epsilon * np.where(values > near, 1, -1))[values > low + near]
    return max(to_lower.max(initial=-np.inf) - to_raise.min(initial=np.inf), 0)


def _pair_violations(model, gamma, X, y, table):
    classes = len(model.classes_)
    for first, second in islice(combinations(range(classes), 2), PAIRS_CHECKED):
        rows = np.flatnonzero((y == first) | (y == second))
        values = table[np.where(y[rows] == first, second - 1, first), rows]
        signs = np.where(y[rows] == (second if classes == 2 else first), 1, -1)
        slopes = _sums(model, gamma, X[rows], values) - signs
        bound = signs * (model.C if type(model).__name__ == "SVC" else np.abs(values).max())
        low, high = np.minimum(bound, 0), np.maximum(bound, 0)
        sides = [signs != 0] if type(model).__name__ == "SVC" else [signs > 0, signs < 0]
        yield from (spread(slopes[s], values[s], low[s], high[s]) for s in sides)


def kkt_violation(model, X, y):
    """Of an unweighted kernel machine; for a classifier, the worst of its first few pairs."""
    gamma = model.gamma
    if gamma == "scale":
        variance = X.power(2).mean() - X.mean() ** 2 if sp.issparse(X) else X.var()
        gamma = 1 / (X.shape[1] * variance)
    table = np.zeros((model.dual_coef_.shape[0], X.shape[0]))
    table[:, model.support_] = sp.csr_array(model.dual_coef_).toarray()
    kind = type(model).__name__
    if kind.endswith("SVC"):
        return max(_pair_violations(model, gamma, X, y, table))
    values = table[0]
    sums = _sums(model, gamma, X, values)
    if kind == "OneClassSVM":
        return spread(sums, values, 0, 1)
    if kind == "SVR":
        return spread(sums - y, values, -model.C, model.C, model.epsilon)
    return max(spread(sign * (sums - y), (sign * values).clip(0), 0, model.C) for sign in (1, -1))


def linear_objective(model, X, y):
    """The primal objective of a LinearSVC (one-vs-rest) or LinearSVR."""
    if hasattr(model, "classes_"):
        scores = model.decision_function(X).reshape(len(y), -1)
        positive = y[:, None] == model.classes_[len(model.classes_) - scores.shape[1] :]
        losses = (1 - np.where(positive, scores, -scores)).clip(0)
    else:
        losses = (np.abs(y - model.predict(X)) - model.epsilon).clip(0)
    losses = np.square(losses) if model.loss.startswith("squared") else losses
    return np.square(np.append(model.coef_, model.intercept_)).sum() / 2 + model.C * losses.sum()
