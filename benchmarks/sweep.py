"""Look for cliffs: each machine against scikit-learn's, over extremes alone and in pairs.

Each fit has a time cap. Where scikit-learn reaches it, the ratio is a lower bound.
"""

import argparse
import multiprocessing
import sys
import warnings

import numpy as np
from datasets import clusters
from measure import best_time
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import widemargin

BASE = {"rows": 3000, "features": 20, "classes": 2, "C": 1.0, "gamma": 1.0, "kernel": "rbf"}
CASES = [
    *({"C": C} for C in (0.01, 1, 100, 1e4, 1e5)),
    *({"gamma": gamma} for gamma in (1e-3, 0.03, 30, 1e3)),
    *({"C": C, "gamma": gamma} for C in (0.01, 1e5) for gamma in (1e-3, 1e3)),
    *({"features": features, "C": 1e5} for features in (2, 5)),
    *({"kernel": kernel, "C": C} for kernel in ("linear", "poly", "sigmoid") for C in (1, 100)),
    *({"unscaled": True, "kernel": kernel} for kernel in ("rbf", "linear", "poly")),
    {"unscaled": True, "C": 1e5},
    {"rare": 0.001, "rows": 20_000},
    {"rare": 0.001, "rows": 20_000, "class_weight": "balanced"},
    *({"features": features} for features in (2, 200, 5000)),
    {"features": 5000, "rows": 50},
    *({"classes": classes} for classes in (10, 100, 500)),
    *({"rows": rows} for rows in (20, 200, 20_000, 200_000)),
    *({"classes": 500, "rows": rows, "features": 500} for rows in (1000, 3000)),
    *({"classes": 500, **extreme} for extreme in ({"C": 1e5}, {"gamma": 1e3}, {"unscaled": True})),
    {"classes": 500, "kernel": "linear"},
    {"classes": 100, "features": 5000, "rows": 500},
    {"classes": 100, "features": 7, "rows": 20_000, "C": 0.01},
    *({"rows": 20, **extreme} for extreme in ({"features": 5000}, {"C": 1e5}, {"classes": 10})),
    *({"features": 5000, "rows": 1000, "gamma": gamma} for gamma in (1e-3, 1e3)),
    *({"rows": 20_000, **extreme} for extreme in ({"C": 0.01}, {"C": 1e5}, {"gamma": 1e3})),
    {"rare": 0.001, "rows": 20_000, "C": 1e5},
    *(
        {"machine": machine, **extreme}
        for machine in ("NuSVC", "SVR", "NuSVR", "OneClassSVM")
        for extreme in ({"rows": 20}, {"features": 2}, {"features": 500}, {"gamma": 1e3})
    ),
    *({"machine": machine, "C": C} for machine in ("SVR", "NuSVR") for C in (0.01, 1e5)),
    *({"machine": machine, "gamma": 1e-3} for machine in ("NuSVC", "SVR", "NuSVR", "OneClassSVM")),
    *(
        {"machine": machine, **extreme}
        for machine in ("LinearSVC", "LinearSVR")
        for extreme in (
            *({"C": C} for C in (0.01, 1e5)),
            *({"rows": rows} for rows in (20, 200_000)),
            *({"features": features} for features in (2, 500, 5000)),
            {"features": 5000, "rows": 50},
            {"unscaled": True},
        )
    ),
    {"machine": "LinearSVC", "rare": 0.001, "rows": 20_000},
    *({"machine": "LinearSVC", "classes": classes} for classes in (10, 500)),
]


def problem(case):
    case = BASE | case
    X, y = clusters(case["rows"], case["features"], case["classes"])
    if case.get("unscaled"):
        X = X * np.logspace(-2, 3, X.shape[1]) + 100
    if "rare" in case:
        y = (np.cumsum(y) <= case["rare"] * len(y)) * y
    machine = case.get("machine", "SVC")
    names = case.keys() & getattr(svm, machine)().get_params().keys()
    case["gamma"] /= X.shape[1] * X.var()
    return machine, X, y, {name: case[name] for name in names}


def time_fit(library, machine, X, y, params, sender):
    with warnings.catch_warnings(record=True) as caught:
        seconds, _ = best_time(lambda: getattr(library, machine)(**params).fit(X, y), 0.2)
    sender.send((seconds, any(warning.category is ConvergenceWarning for warning in caught)))


def capped(library, machine, X, y, params, cap):
    """Seconds, or None past the cap, and whether the fit warned."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=time_fit, args=(library, machine, X, y, params, sender))
    child.start()
    result = receiver.recv() if receiver.poll(cap) else (None, False)
    child.kill()
    child.join()
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=float, default=20, help="seconds for each fit")
    parser.add_argument("--only", default="", help="run the cases whose names contain this")
    arguments = parser.parse_args()
    print(f"{'case':52}{'ours s':>9}{'theirs s':>10}{'ratio':>8}")
    cliffs = []
    for case in CASES:
        name = ", ".join(f"{key}={value}" for key, value in case.items())
        if arguments.only not in name:
            continue
        data = problem(case)
        ours, warned = capped(widemargin, *data, arguments.cap)
        theirs, gave_up = capped(svm, *data, arguments.cap)
        bound, theirs = (">", arguments.cap) if theirs is None else (" ", theirs)
        ours = np.inf if ours is None else ours
        note = " warned" * warned + " theirs did not converge" * gave_up
        print(f"{name:52}{ours:9.4f}{theirs:10.4f}{bound}{theirs / ours:7.1f}{note}", flush=True)
        cliffs += [name] * (ours > theirs or warned)
    print("slower, out of time or unconverged:", "; ".join(cliffs) or "none")
    return bool(cliffs)


if __name__ == "__main__":
    sys.exit(main())
