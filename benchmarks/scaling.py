"""How a fit's time and memory grow with the rows, and its speed with the threads."""

import argparse
from unittest import mock

import numpy as np
from compare import JOBS, Job, load
from datasets import clusters
from measure import best_time, in_fresh_process, peak_memory
from sklearn import svm

import widemargin
from widemargin import _core
from widemargin._common.context import usable_cores

ROWS = (50_000, 100_000, 200_000, 500_000)
# Single problems: under a wide kernel, a narrow one, on many features, and with equal rows.
JOBS = JOBS | {
    "noisy": Job("noisy", "SVC", {}),
    "terrain": Job("terrain", "SVC", {"C": 10, "gamma": 4}),
    "pixels": Job("pixels", "SVC", {"C": 10}, 48_000),
    "covtype-465k": Job("covtype", "SVC", {"C": 32, "gamma": 32}, 464_809, positive=1),
    "covtype-40k": JOBS["covtype"]._replace(rows=40_000),
    "casp-narrow": Job("casp", "SVR", {"C": 3, "gamma": 4}, 36_584),
    "flights": Job("flights", "SVC", {}, 219_082),
    "skin": Job("skin", "OneClassSVM", {}, 196_045),
    "flights-capped": Job("flights", "SVC", {"max_support": 1000}, 219_082),
    "covtype-capped": Job("covtype", "SVC", {"max_support": 1000}, 160_000, positive=1),
}


def fit_rows(rows):
    X, y = (part[:rows] for part in clusters(ROWS[-1], 20))
    memory, (seconds, model) = peak_memory(lambda: best_time(lambda: widemargin.SVC().fit(X, y)))
    return seconds, memory, len(model.support_)


def rows_study(arguments):
    results = []
    print(f"{'rows':>8}{'support':>9}{'fit s':>8}{'MB':>6}{'ns / (rows x support)':>23}")
    for rows in ROWS:
        seconds, memory, support = in_fresh_process(fit_rows, rows)
        results.append((seconds, memory, support))
        print(
            f"{rows:8}{support:9}{seconds:8.2f}{memory:6.0f}{1e9 * seconds / rows / support:23.2f}"
        )
    if arguments.plot:
        plot(*np.array(results).T, arguments.plot)


def plot(seconds, memory, support, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.2), layout="constrained")
    rows = np.array(ROWS)
    panels = (
        ("fit time (s)", seconds, rows * support, "rows x support vectors"),
        ("peak memory (MB)", memory, rows, "rows"),
    )
    for ax, (label, measured, law, name) in zip(figure.subplots(1, 2), panels, strict=True):
        ax.loglog(rows, measured, "o-", color="#0072B2", label="measured")
        ax.loglog(
            rows, law * measured[0] / law[0], "--", color="#D55E00", label=f"in step with {name}"
        )
        ax.set(xlabel="rows", ylabel=label)
        ax.set_xticks(rows, [f"{count:,}" for count in rows])
        ax.set_xticks([], minor=True)
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    figure.savefig(path, dpi=90)


def time_phases(model, X, y):
    """The seconds of one fit by phase, and those in which no loop was open to other threads.

    The solver's phases are true for a single problem, without a cap.
    """
    phases = {}

    class Session(_core.Session):
        def train(self, *arguments):
            solution = super().train(*arguments)
            phases.update(solution["counters"]["seconds"])
            return solution

    before = _core.shared_seconds()
    with mock.patch.object(_core, "Session", Session):
        seconds, _ = best_time(lambda: model.fit(X, y), 0)
    total = np.array([seconds, seconds - (_core.shared_seconds() - before)])
    parts = {name: np.array([p["all"], p["all"] - p["shared"]]) for name, p in phases.items()}
    return parts | {"other": total - sum(parts.values()), "total": total}


def threads_study(arguments):
    cores = usable_cores()
    counts = sorted({*(2**k for k in range(cores.bit_length())), cores})
    for name in arguments.names:
        job = JOBS[name]
        X, y = load(job._replace(rows=None), arguments.folder)
        rows = np.random.default_rng(0).permutation(len(y))[: job.rows]  # as some files are sorted
        X, y = X[rows], y[rows]
        models = [getattr(widemargin, job.estimator)(**job.params, n_jobs=n) for n in counts]
        # In turns, so that a slow spell of the machine falls on all.
        turns = [[time_phases(model, X, y) for model in models] for _ in range(arguments.turns)]
        times, serial = np.median([[[*f.values()] for f in turn] for turn in turns], axis=0).T
        alone = times[-1, 0]
        print(f"{name + ', ms':20}" + "".join(f"{p:>8}" for p in turns[0][0]) + "  speed-up")
        for threads, phases in zip(counts, times.T, strict=True):
            columns = "".join(f"{1e3 * seconds:8.0f}" for seconds in phases)
            print(f"{threads:3} threads{'':9}{columns}{alone / phases[-1]:10.2f}")
        if cores > 1:
            shares = "".join(f"{seconds / alone:8.1%}" for seconds in serial[:, -1])
            print(f"{'serial share':20}{shares}", flush=True)


def latency_study(arguments):
    print(f"{'job':17}{'ours us':>9}{'scikit-learn us':>17}{'ratio':>7}")
    for name in arguments.names:
        job = JOBS[name]
        X, y = load(job, arguments.folder)
        models = (getattr(lib, job.estimator)(**job.params).fit(X, y) for lib in (widemargin, svm))
        ours, theirs = (best_time(lambda m=m, row=X[:1]: m.predict(row))[0] for m in models)
        print(f"{name:17}{1e6 * ours:9.0f}{1e6 * theirs:17.0f}{theirs / ours:7.1f}")


def main():
    studies = {"rows": rows_study, "threads": threads_study, "one-row": latency_study}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("names", nargs="*", default=["narrow"], help="jobs, as for compare.py")
    parser.add_argument("--folder", help="as for compare.py")
    parser.add_argument("--turns", type=int, default=5, help="fits for each number of threads")
    parser.add_argument("--plot", help="draw the rows study to this file")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)


if __name__ == "__main__":
    main()
