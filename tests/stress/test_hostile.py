"""Each hostile problem ends in a verified optimum, a ConvergenceWarning or a known refusal."""

import re
import warnings
from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from tests.support import hooks, hostile, linear_oracle, oracle
from tests.support.effort import LONG
from widemargin import NuSVC
from widemargin._estimators.base import record_of
from widemargin._kernel.settings import Overrides

PROBLEMS = 20_000 if LONG else 1000

REFUSALS = (
    "C times the largest weight must lie between",
    "X has values beyond 1e60",
    "The kernel values exceed 1e120",
    "The scale of X is too extreme",
    "The model overflows float64",
    r"nu \* sum\(sample_weight\) is below",
    r"nu=\S+ is infeasible",
    "The 'C' parameter of NuSVR must be .* Got inf",
    "Classes . and . cannot be separated",
    "With this kernel, no function that float64 can hold",
    "y has only one class",
    "All sample weights are zero",
)
# Of the first 1,000 problems. Refusals follow from the input, but a problem at the edge of float64
# may be verified on one instruction set and warned of on another.
SHARES = {
    "kernel": {"refused": 0.083, "verified": 0.716},
    "linear": {"refused": 0.113, "verified": 0.829},
}
ROOM = 0.02

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).eps > 1e-18, reason="the check needs more digits than float64"
)


def verify_kernel_machine(model, X, y, weights):
    """In long double, and by the model's own outputs as well as by its coefficients."""
    rows = X.astype(np.longdouble)
    if model.kernel == "linear" and y is not None:
        rows = rows - np.median(rows[model.support_] if len(model.support_) else rows, axis=0)
    outputs = oracle.scores(model, X if weights is None else X * (weights > 0)[:, None])
    for index, solved in enumerate(
        oracle.problems(model, X, y, weights, oracle.gram(model, rows, rows))
    ):
        if len(solved.dual.y) == 0 or (hasattr(model, "classes_") and np.ptp(solved.dual.y) == 0):
            continue  # a class without weight
        dual, tol = solved.dual, model.tol * solved.tol_factor
        assert dual.is_feasible(solved.multipliers)
        if record_of(model).model.weights is not None:
            use_own_weights(solved, rows[solved.rows], model, index)
        sums = solved.scale * (dual.K @ dual.coefficients(solved.multipliers))
        constants = outputs[solved.rows, index] - sums
        solved.intercept = np.median(constants)
        # No output can be nearer than its own last digit, and that of its inputs.
        digits = np.abs(outputs[solved.rows, index]) + abs(model.intercept_[index])
        if model.kernel == "linear":
            digits += np.abs(X[solved.rows]) @ np.abs(oracle.dense(model.coef_)[index])
        allowed = 2 * tol + 1e-14 * np.median(digits)
        assert solved.violation() * solved.tol_factor <= allowed
        # A row far outside the margin may have larger terms, and lose more to their rounding.
        terms = solved.scale * (np.abs(dual.K) @ np.abs(dual.coefficients(solved.multipliers)))
        assert (np.abs(constants - solved.intercept) <= allowed + 1e-14 * (digits + terms)).all()


def use_own_weights(solved, rows, model, index):
    """The coefficients must give w to within a small gap. K is then made to give w's own scores."""
    dual, w = solved.dual, oracle.dense(model.coef_)[index].astype(np.longdouble)
    coefficients = np.longdouble(solved.scale) * dual.coefficients(solved.multipliers)
    rounding = 1e-15 * np.abs(coefficients) @ np.abs(rows)
    mismatch = np.sum((np.abs(w - coefficients @ rows) - rounding).clip(0) ** 2) / 2
    assert mismatch <= model.tol * max(w @ w, abs(model.report_.primal_objective[index]))
    if coefficients.any():
        dual.K = np.outer(rows @ w, coefficients / (coefficients @ coefficients))


def verify_linear_machine(model, X, y, weights):
    """The duality gap in long double, up to what the last digit of each weight is worth."""
    for problem, outputs in linear_oracle.problems(model, X, y, weights):
        problem.X = problem.X.astype(np.longdouble)
        found = linear_oracle.rows_of(linear_oracle.model_of(model), problem, outputs)
        found = found.astype(np.longdouble)
        primal, losses = problem.primal(found), problem.losses(found)
        digits = 1e-15 * (np.abs(found) @ np.abs(problem.design).T).max(axis=0)
        rounding = problem.costs @ (
            digits * (2 * np.sqrt(losses) + digits if problem.squared else 1)
        )
        if np.isinf(problem.scaling):  # the multipliers sum to zero only up to rounding
            problem.X = problem.X - np.average(problem.X, axis=0, weights=problem.costs)
            if problem.epsilon is not None:
                problem.y = problem.y - np.median(problem.y[problem.costs > 0])
        multipliers = linear_oracle.rows_of(hooks.multipliers(model), problem, outputs)
        dual = problem.dual(multipliers.astype(np.longdouble), nudge=np.finfo(float).eps)
        assert primal - dual <= 2 * model.tol * primal + rounding


FAMILIES = {
    "kernel": (hostile.problem, verify_kernel_machine),
    "linear": (hostile.linear_problem, verify_linear_machine),
}


def outcome(seed, family="kernel"):
    generate, verify = FAMILIES[family]
    model, X, y, weights = generate(seed)
    options = (
        {"overrides": Overrides(pilot=True)} if hasattr(model, "kernel") and seed % 3 == 0 else {}
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        try:
            hooks.fit(model, sp.csr_array(X) if seed % 5 == 0 else X, y, weights, **options)
        except ValueError as error:
            if not re.match("|".join(REFUSALS), str(error)):
                raise
            return "refused"
    assert np.isfinite(model.intercept_).all()
    if any(issubclass(warning.category, ConvergenceWarning) for warning in caught):
        return "warned"
    with np.errstate(all="ignore"):
        verify(model, X, y, weights)
    return "verified"


@pytest.mark.parametrize(
    ("seed", "expected"),
    [
        pytest.param(9093, "verified", id="a sum that drifts, far from zero"),
        pytest.param(26352, "verified", id="a wild Newton step"),
        pytest.param(76502, "verified", id="one class far from the others"),
        pytest.param(95659, "warned", id="a row so far that w is lost in rounding"),
    ],
)
def test_rare_problems_end_as_they_should(seed, expected):
    assert outcome(seed) == expected


def test_tol_is_true_where_float64_only_just_reaches_it():
    statuses = Counter()
    for seed in range(60):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=255)
        X = rng.normal(size=(255, 3)) + y[:, None]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = NuSVC(nu=0.1, gamma=0.05, tol=1e-5, class_weight="balanced").fit(X, y)
        statuses.update(model.report_.status)
        if model.fit_status_ == 0:
            rows = X.astype(np.longdouble)
            (solved,) = oracle.problems(model, X, y, None, oracle.gram(model, rows, rows))
            assert solved.violation() <= model.tol
    assert min(statuses["optimal"], statuses["imprecise"]) >= 5


@pytest.mark.parametrize("family", FAMILIES)
def test_no_problem_is_silently_wrong(family):
    outcomes = Counter()
    for seed in range(PROBLEMS):
        try:
            outcomes[outcome(seed, family)] += 1
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
        if seed == 999:
            shares, expected = (
                {name: count / 1000 for name, count in outcomes.items()},
                SHARES[family],
            )
            assert shares["refused"] == pytest.approx(expected["refused"], abs=ROOM / 2)
            assert shares["verified"] >= expected["verified"] - ROOM
