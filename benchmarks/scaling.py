"""How a fit's time and memory grow with the rows, and its speed with the threads."""

import argparse
from functools import partial

import numpy as np
from compare import JOBS, load
from datasets import clusters
from measure import best_time, in_fresh_process, peak_memory
from sklearn import svm

import widemargin
from widemargin._common.context import usable_cores

ROWS = (50_000, 100_000, 200_000, 500_000)
TURNS = 5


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


def threads_study(arguments):
    cores = usable_cores()
    print(f"{'job':17}{'1 thread s':>11}{cores:3} threads s{'speed-up':>10}{'serial share':>14}")
    for name in arguments.names:
        job = JOBS[name]
        X, y = load(job, arguments.folder)
        make = getattr(widemargin, job.estimator)
        fits = [partial(make(**job.params, n_jobs=n).fit, X, y) for n in (1, cores)]
        # In turns, so that a slow spell of the machine falls on both.
        one, many = np.min([[best_time(fit)[0] for fit in fits] for _ in range(TURNS)], axis=0)
        serial = (cores * many / one - 1) / (cores - 1)  # by Amdahl's law
        print(f"{name:17}{one:11.3f}{many:13.3f}{one / many:10.2f}{serial:14.0%}")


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
    parser.add_argument("--plot", help="draw the rows study to this file")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)


if __name__ == "__main__":
    main()
