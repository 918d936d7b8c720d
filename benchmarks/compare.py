"""Fit widemargin, scikit-learn and scikit-learn-intelex side by side.

Each runs in a fresh process with a 2 GB cache. "check" is the recomputed KKT violation of a kernel
machine (tol is 0.001), or the primal objective of a linear one.
"""

import argparse
import warnings
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

import datasets
from measure import best_time, in_fresh_process, peak_memory
from optimality import kkt_violation, linear_objective

LIBRARIES = {"widemargin": "widemargin", "scikit-learn": "sklearn.svm", "intelex": "sklearnex.svm"}
PREDICTED_ROWS = 2000


class Job(NamedTuple):
    data: str
    estimator: str
    params: dict
    rows: int | None = None
    positive: int | None = None  # this class against the rest


# With its default of 1,000 passes, scikit-learn stops far from the optimum.
PATIENT = {"max_iter": 20_000}
HINGE = {"loss": "hinge", **PATIENT}
GROUPS = {
    "generated": {
        "narrow": Job("narrow", "SVC", {"C": 10}),
        "broad": Job("broad", "SVC", {"C": 10}),
        "documents": Job("documents", "SVC", {"C": 10}),
        "svr-friedman": Job("friedman", "SVR", {}),
        "hinge-narrow": Job("narrow", "LinearSVC", HINGE),
    },
    "dense": {
        "iris": Job("iris", "SVC", {}),
        "spam": Job("spam", "SVC", {"C": 10}),
        "letter": Job("letter", "SVC", {"C": 10}),
        "shuttle": Job("shuttle", "SVC", {"C": 10}),
        "ijcnn1": Job("ijcnn1", "SVC", {"C": 32}),
        "cod-rna": Job("cod_rna", "SVC", {"C": 10}),
        "covtype": Job("covtype_50k", "SVC", {"C": 10, "gamma": 0.5}, positive=1),
        "fashion-10k": Job("fashion", "SVC", {"C": 10}, 10_000),
        "fashion-poly": Job("fashion", "SVC", {"C": 10, "kernel": "poly", "coef0": 1}, 10_000),
        "fashion-60k": Job("fashion", "SVC", {"C": 10}),
    },
    "family": {
        "a9a": Job("a9a", "SVC", {}),
        "news20": Job("news20", "SVC", {"C": 10}),
        "nu-ijcnn1": Job("ijcnn1", "NuSVC", {"nu": 0.08}),
        "svr-california": Job("california", "SVR", {"C": 10}),
        "svr-casp": Job("casp", "SVR", {"C": 10}),
        "nusvr-california": Job("california", "NuSVR", {}),
        "oneclass-shuttle": Job("shuttle", "OneClassSVM", {"nu": 0.1}),
    },
    "linear": {
        "linear-kernel": Job("cod_rna", "SVC", {"kernel": "linear"}),
        "hinge-ijcnn1": Job("ijcnn1", "LinearSVC", {"C": 10, **HINGE}),
        "hinge-a9a": Job("a9a", "LinearSVC", {"C": 10, **HINGE}),
        "hinge-news20": Job("news20", "LinearSVC", HINGE),
        "squared-covtype": Job("covtype_50k", "LinearSVC", {}),
        "squared-fashion": Job("fashion", "LinearSVC", {"C": 0.1}, 10_000),
        "linearsvr-casp": Job("casp", "LinearSVR", PATIENT),
    },
}
JOBS = {name: job for group in GROUPS.values() for name, job in group.items()}


def load(job, folder):
    X, y = datasets.load(job.data, folder)
    y = y if job.positive is None else (y == job.positive).astype(int)
    return X[: job.rows], y[: job.rows]


def run(job, library, folder):
    make = getattr(import_module(LIBRARIES[library]), job.estimator, None)
    if make is None:
        return None
    X, y = load(job, folder)
    linear = job.estimator.startswith("Linear")
    params = job.params if linear else {"cache_size": 2000, **job.params}
    with warnings.catch_warnings(record=True) as caught:
        memory, (fit, model) = peak_memory(lambda: best_time(lambda: make(**params).fit(X, y)))
    predict, _ = best_time(lambda: model.predict(X[:PREDICTED_ROWS]), 0.2)
    check = (linear_objective if linear else kkt_violation)(model, X, y)
    note = "did not converge" * any(w.category.__name__ == "ConvergenceWarning" for w in caught)
    return fit, predict, memory, check, note


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        default=["generated"],
        help=f"groups ({', '.join(GROUPS)}), jobs ({', '.join(JOBS)}), or files in the folder",
    )
    parser.add_argument("--folder", help="read .npz or svmlight files here, not from the internet")
    parser.add_argument("--peers", nargs="*", choices=list(LIBRARIES)[1:])
    parser.add_argument("--timeout", type=float, default=900, help="seconds for each run")
    arguments = parser.parse_args()
    peers = arguments.peers
    if peers is None:
        peers = ["scikit-learn", *["intelex"] * bool(find_spec("sklearnex"))]

    print(
        f"{'job':17}{'library':13}{'fit s':>9}{'x ours':>8}{'predict s':>11}{'MB':>7}{'check':>13}"
    )
    for name in [name for word in arguments.names for name in GROUPS.get(word, [word])]:
        job, ours = JOBS.get(name, Job(name, "SVC", {})), float("nan")
        for library in ["widemargin", *peers]:
            result = in_fresh_process(
                run, job, library, arguments.folder, timeout=arguments.timeout
            )
            if result is None:
                print(f"{name:17}{library:13}  not offered, or out of time", flush=True)
                continue
            fit, predict, memory, check, note = result
            ours = fit if library == "widemargin" else ours
            print(
                f"{name:17}{library:13}{fit:9.4f}{fit / ours:8.1f}{predict:11.4f}{memory:7.0f}"
                f"{check:13.7g} {note}",
                flush=True,
            )


if __name__ == "__main__":
    main()
