"""Generated problems with extreme scales, duplicates, conflicts, constant columns and weights."""

import numpy as np

from tests.support.linear_oracle import KINDS
from tests.support.samples import CLASSIFIERS, MACHINES, NATIVE_KERNELS
from widemargin import SVC, SVR, LinearSVC, NuSVC, NuSVR


def _power(rng, low, high):
    return 10.0 ** rng.uniform(low, high)


def rows_and_labels(rng):
    rows, features = int(rng.choice([2, 3, 5, 12, 40, 90, 230])), int(rng.choice([1, 2, 5, 20]))
    labels = np.arange(rows) % rng.integers(2, 4)
    X = rng.normal(size=(rows, features)) + rng.choice([0, 1, 5]) * labels[:, None]
    often = rng.random(8) < 0.25
    if often[0]:
        X = X.round()
    if often[1]:  # duplicates, whose labels may conflict
        X[rng.integers(rows, size=rows // 2)] = X[rng.integers(rows, size=rows // 2)]
    if often[2]:
        X *= [_power(rng, -6, 6) for _ in range(features)]
    if often[3]:
        X[:, rng.integers(features)] = rng.choice([0, 1, 1e6])
    if often[4]:
        X[rng.integers(rows)] *= _power(rng, 1, 10)
    if often[5]:
        X += _power(rng, 0, 9)
    if often[6]:
        X *= _power(rng, *rng.choice([(-8, 8), (-160, 160)]))
    if often[7]:
        X *= rng.random(X.shape) < 0.4
    return X, labels


def weights_for(rng, rows):
    return [
        None,
        None,
        rng.integers(0, 4, rows).astype(float),
        10.0 ** rng.uniform(-8, 8, rows),
        np.full(rows, _power(rng, *rng.choice([(-30, 30), (-323, 300)]))),
    ][rng.integers(5)]


def targets_for(rng, X, labels):
    y = labels + rng.choice([0, 0.3]) * rng.normal(size=len(X))
    return y * rng.choice([1, 1, _power(rng, -12, 12)]) + rng.choice([0, 0, _power(rng, 0, 12)])


def problem(seed):
    """An unfitted kernel machine, X, y and weights."""
    rng = np.random.default_rng(seed)
    machine = MACHINES[rng.integers(len(MACHINES))]
    X, labels = rows_and_labels(rng)
    params = {
        "kernel": str(rng.choice(NATIVE_KERNELS)),
        "gamma": "scale" if rng.random() < 0.6 else _power(rng, -8, 6),
        "coef0": float(rng.choice([0, 1, -1])),
        "degree": int(rng.integers(0, 6)),
        "tol": float(rng.choice([1e-3, 1e-3, 1e-7])),
    }
    X = abs(X) if params["kernel"] == "chi2" else X
    y = labels if machine in CLASSIFIERS else None
    if machine in (SVR, NuSVR):
        y = targets_for(rng, X, labels)
    if machine in (SVC, SVR, NuSVR):
        params["C"] = float(rng.choice([1, _power(rng, -8, 10), np.inf], p=[0.3, 0.6, 0.1]))
    if machine is SVR:
        params["epsilon"] = float(rng.choice([0, 0.1, 2]))
    elif machine is not SVC:
        params["nu"] = float(rng.choice([1e-4, 0.1, 0.5, 1]))
    if machine is NuSVC and rng.random() < 0.7:
        params["class_weight"] = "balanced"
    return machine(**params), X, y, weights_for(rng, len(X))


def linear_problem(seed):
    """The same for a linear machine. It keeps its multipliers, as the proof of its optimum."""
    rng = np.random.default_rng(seed)
    X, labels = rows_and_labels(rng)
    model = KINDS[rng.choice(list(KINDS))](
        C=float(rng.choice([1, _power(rng, -8, 10)])),
        tol=float(rng.choice([1e-4, 1e-4, 1e-7])),
        fit_intercept=bool(rng.random() < 0.8),
        penalize_intercept=bool(rng.random() < 0.6),
        warm_start=True,
    )
    y = labels if isinstance(model, LinearSVC) else targets_for(rng, X, labels)
    weights = weights_for(rng, len(X))
    if weights is not None:
        weights[:3] = np.where(weights[:3] > 0, weights[:3], 1)  # every class is there
    return model, X, y, weights
