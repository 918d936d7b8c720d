"""A plain NumPy SVM: kernels, the textbook duals, SMO and the KKT check.

It imports nothing of widemargin's, and uses the textbook's unsigned multipliers:

    minimise  a'Qa / 2 + p'a   over  0 <= a <= upper,   Q[i, j] = y[i] y[j] K[row[i], row[j]]

with y'a fixed, and for the nu machines the sum of a fixed too.
"""

from dataclasses import dataclass

import numpy as np


def kernel(name, A, B, gamma=1.0, coef0=0.0, degree=3):
    """In float64, or in long double if the input is."""
    A, B = (np.asarray(M, np.promote_types(M.dtype, np.float64)) for M in (A, B))
    if name == "linear":
        return A @ B.T
    if name == "poly":
        return (gamma * (A @ B.T) + coef0) ** degree
    if name == "sigmoid":
        return np.tanh(gamma * (A @ B.T) + coef0)
    distance = np.zeros((len(A), len(B)), A.dtype)
    for a, b in zip(A.T, B.T, strict=True):
        gap, total = a[:, None] - b, a[:, None] + b
        if name == "chi2":
            distance += np.divide(gap**2, total, out=np.zeros_like(gap), where=total > 0)
        else:
            distance += {"rbf": np.square, "laplacian": np.abs}[name](gap)
    return np.exp(-gamma * distance)


@dataclass
class Dual:
    K: np.ndarray
    row: np.ndarray
    y: np.ndarray
    p: np.ndarray
    upper: np.ndarray
    start: np.ndarray
    by_sign: bool = False  # each sign's sum is fixed, not only y'a
    # What both multipliers of a row hold beyond `a`. It cancels, so adding it would only round.
    held: np.ndarray | float = 0.0

    def coefficients(self, a):
        return np.bincount(self.row, self.y * a, len(self.K))

    def slopes(self, a):
        """y times the gradient."""
        return (self.K @ self.coefficients(a))[self.row] + self.y * self.p

    def objective(self, a):
        c = self.coefficients(a)
        return c @ self.K @ c / 2 + self.p @ a

    def groups(self):
        return [self.y > 0, self.y < 0] if self.by_sign else [np.ones(len(self.y), bool)]

    def movable(self, a, slack=0.0):
        """Whose y a can rise, and whose can fall."""
        a = a + self.held
        below, above = a < self.upper * (1 - slack), a > 0
        return np.where(self.y > 0, below, above), np.where(self.y > 0, above, below)

    def ranges(self, a):
        """For each group, the bounds that optimality puts on its multiplier: (lower, upper)."""
        slopes, (rise, fall) = self.slopes(a), self.movable(a, slack=1e-12)
        return [
            (slopes[group & fall].max(initial=-np.inf), slopes[group & rise].min(initial=np.inf))
            for group in self.groups()
        ]

    def violation(self, a):
        return max(0.0, *(lower - upper for lower, upper in self.ranges(a)))

    def is_feasible(self, a):
        a = a + self.held
        in_box = (a >= 0).all() and (a <= self.upper * (1 + 1e-9)).all()
        drift = [abs(self.y[g] @ (a - self.start)[g]) for g in self.groups()]
        return bool(in_box and max(drift) <= 1e-9 * a.sum())


def fill(upper, total):
    return np.clip(total - np.cumsum(np.r_[0, upper])[:-1], 0, upper)


def c_svc(K, y, weights, C):
    n = len(y)
    return Dual(K, np.arange(n), y, -np.ones(n), C * weights, np.zeros(n))


def nu_svc(K, y, weights, nu):
    half = nu * weights.sum() / 2
    start = fill(weights * (y > 0), half) + fill(weights * (y < 0), half)
    return Dual(K, np.arange(len(y)), y, np.zeros(len(y)), weights, start, by_sign=True)


def one_class(K, weights, nu):
    n = len(K)
    return Dual(
        K, np.arange(n), np.ones(n), np.zeros(n), weights, fill(weights, nu * weights.sum())
    )


def epsilon_svr(K, targets, weights, C, epsilon):
    n = len(K)
    y = np.repeat([1.0, -1.0], n)
    p = epsilon - y * np.tile(targets, 2)
    return Dual(K, np.tile(np.arange(n), 2), y, p, np.tile(C * weights, 2), np.zeros(2 * n))


def nu_svr(K, targets, weights, C, nu):
    dual = epsilon_svr(K, targets, weights, C, 0.0)
    dual.start = np.tile(fill(C * weights, C * nu * weights.sum() / 2), 2)
    dual.by_sign = True
    return dual


def smo(dual, tol, max_steps=50_000):
    """The multipliers, by SMO with second-order selection; None if it takes too long."""
    a, slopes = dual.start.copy(), dual.slopes(dual.start)
    K = dual.K[np.ix_(dual.row, dual.row)]
    groups, diagonal = dual.groups(), K.diagonal()
    for _ in range(max_steps):
        rise, fall = dual.movable(a)
        candidates = []
        for group in groups:
            if (group & rise).any():
                i = np.where(group & rise, slopes, np.inf).argmin()
                candidates.append((i, np.where(group & fall, slopes - slopes[i], 0).clip(0)))
        i, excess = max(candidates, key=lambda pair: pair[1].max(), default=(0, np.zeros(1)))
        if excess.max() <= tol:
            return a
        curvature = np.maximum(diagonal[i] + diagonal - 2 * K[i], 1e-12)
        j = (excess**2 / curvature).argmax()
        ends = dual.upper[i] if dual.y[i] > 0 else 0.0, 0.0 if dual.y[j] > 0 else dual.upper[j]
        rooms = abs(ends[0] - a[i]), abs(ends[1] - a[j])
        step = min(excess[j] / curvature[j], *rooms)
        a[i] = ends[0] if step == rooms[0] else a[i] + dual.y[i] * step
        a[j] = ends[1] if step == rooms[1] else a[j] - dual.y[j] * step
        slopes += step * (K[i] - K[j])
    return None
