"""The linear machines' objectives, their duals, and a slow solver. NumPy only."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Problem:
    """Minimise penalty(w) + sum(costs * loss), for one output, or for one a class if `joint`.

    A model has a row for each output: its weights, then its intercept. Multipliers are outputs by
    rows, and the optimal weights under the L2 penalty are `multipliers @ X`.
    """

    X: np.ndarray
    y: np.ndarray  # +1 or -1, a quantity if there is an epsilon, or class numbers if joint
    costs: np.ndarray
    epsilon: float | None = None
    squared: bool = False
    l1: bool = False
    joint: bool = False
    scaling: float = 1.0  # of the intercept: 0 for none, and infinite for a free one

    @property
    def design(self):
        return np.column_stack([self.X, np.ones(len(self.X))])

    @property
    def own(self):
        return np.arange(self.y.max() + 1)[:, None] == self.y

    def losses(self, model):
        scores = model @ self.design.T
        if self.joint:
            return (scores + ~self.own).max(axis=0) - scores.T[self.own.T]
        if self.epsilon is None:
            errors = np.maximum(1 - self.y * scores[0], 0)
        else:
            errors = np.maximum(np.abs(self.y - scores[0]) - self.epsilon, 0)
        return errors**2 if self.squared else errors

    def primal(self, model):
        weights = np.append(model[:, :-1], model[:, -1] / (self.scaling or 1))
        penalty = np.abs(weights).sum() if self.l1 else weights @ weights / 2
        return penalty + self.costs @ self.losses(model)

    def dual(self, multipliers, nudge=0.0):
        """A lower bound on the minimum. It asserts that the multipliers are feasible.

        With a `nudge`, it is the best bound for data that differs by at most that share of each
        value, and with a negative one the worst.
        """
        costs, slack = self.costs, 1 + 1e-12
        if self.joint:
            assert (multipliers <= slack * costs * self.own).all()
            assert (np.abs(multipliers.sum(axis=0)) <= 1e-9 * costs).all()
        else:
            assert self.squared or (np.abs(multipliers) <= slack * costs).all()
            assert self.epsilon is not None or (multipliers * self.y >= 0).all()
        sums = multipliers.sum(axis=1)
        if np.isinf(self.scaling):
            assert (np.abs(sums) <= 1e-9 * np.abs(multipliers).sum()).all()
        pull = np.append(
            multipliers @ self.X, [] if np.isinf(self.scaling) else sums * self.scaling
        )
        sizes = np.abs(multipliers)
        reach = np.append(sizes @ np.abs(self.X), sizes.sum(axis=1))[: len(pull)]
        pull = np.sign(pull) * np.maximum(np.abs(pull) - nudge * reach, 0)
        if self.l1:
            multipliers = multipliers / max(np.abs(pull).max(), 1)
        gain = (multipliers * (self.own if self.joint else self.y)).sum()
        gain -= (self.epsilon or 0) * np.abs(multipliers).sum()
        gain -= self.squared * (multipliers[:, costs > 0] ** 2 / (4 * costs[costs > 0])).sum()
        return gain if self.l1 else gain - pull @ pull / 2

    def solve(self):
        """The optimal model, from the primal as a quadratic program in it and the slacks.

        Under L1, further variables bound the size of each weight.
        """
        kept = self.costs > 0
        margins, rows, floors = self._constraints()
        count, width = kept.sum(), self.X.shape[1] + 1
        outputs = margins.shape[1] // width
        unit = np.tile(np.append(np.ones(width - 1), 1 / (self.scaling or 1)), outputs)
        if self.scaling == 0:
            margins[:, width - 1 :: width] = 0
        slacks = np.eye(len(kept))[rows][:, kept]
        A = np.block([[margins, slacks], [np.zeros((count, len(unit))), np.eye(count)]])
        b = np.append(floors, np.zeros(count))
        used = np.append(kept[rows], np.full(count, not self.squared))
        A, b, costs = A[used], b[used], self.costs[kept]
        curvature = np.append(unit**2 * (not self.l1), 2 * costs * self.squared)
        slope = np.append(0 * unit, costs * (not self.squared))
        if self.l1:
            size, pick = np.eye(len(unit)), np.eye(len(unit), len(slope)) * unit[:, None]
            A = np.block([[A, np.zeros((len(A), len(unit)))], [pick, size], [-pick, size]])
            b = np.append(b, np.zeros(2 * len(unit)))
            curvature, slope = np.append(curvature, 0 * unit), np.append(slope, np.ones(len(unit)))
        return _interior_point(curvature, slope, A, b)[: len(unit)].reshape(outputs, width)

    def _constraints(self):
        """M, r and f, for M @ model.ravel() + slack[r] >= f."""
        design, rows = self.design, np.arange(len(self.y))
        if self.joint:
            others, rows = np.nonzero(~self.own)
            leads = np.eye(len(self.own))[self.y[rows]] - np.eye(len(self.own))[others]
            margins = (leads[:, :, None] * design[rows, None, :]).reshape(len(rows), -1)
            return margins, rows, np.ones(len(rows))
        if self.epsilon is None:
            return self.y[:, None] * design, rows, np.ones(len(rows))
        floors = np.append(self.y, -self.y) - self.epsilon
        return np.vstack([design, -design]), np.append(rows, rows), floors


def _interior_point(curvature, slope, A, b):
    """Minimise x @ (curvature * x) / 2 + slope @ x over A @ x >= b, along the central path."""
    x, room, price = np.zeros(len(slope)), np.ones(len(b)), np.ones(len(b))
    for _ in range(200):
        if price @ room < 1e-11 * (1 + np.abs(slope @ x) + x @ (curvature * x)):
            break
        goal = 0.2 * np.mean(price * room)
        miss = A @ x - room - b
        matrix = np.diag(curvature + 1e-13) + A.T @ (A * (price / room)[:, None])
        right = A.T @ ((goal - price * miss) / room) - curvature * x - slope
        size = np.sqrt(np.diag(matrix))
        # The matrix is singular to rounding, and an SVD can fail to converge on it.
        matrix = matrix / size / size[:, None] + 1e-14 * np.eye(len(size))
        dx = np.linalg.solve(matrix, right / size) / size
        droom = A @ dx + miss
        dprice = (goal - price * droom) / room - price
        step = 0.95 / max(np.max(-droom / room), np.max(-dprice / price), 0.95)
        x, room, price = x + step * dx, room + step * droom, price + step * dprice
    return x
