"""Draw accuracy and time against max_support, and time against the number of rows.

The rows have 8 normal features. Their labels follow a wavy boundary, and 15% are flipped, so no
model can score above 0.85.
"""

import argparse
import time

import numpy as np
from matplotlib.figure import Figure

from widemargin import SVC

CAPS = (30, 100, 300, 1000, 2000)
ROWS = (100_000, 300_000, 1_000_000, 3_000_000, 10_000_000)
CAP, TEST_ROWS = 1000, 50_000


def noisy(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 8))
    score = np.sin(1.5 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + np.cos(X[:, 3] + X[:, 4]) - 0.3
    return X, (score > 0) ^ (rng.random(rows) < 0.15)


def measure(rows, cap):
    X, y = noisy(rows, 0)
    start = time.perf_counter()
    model = SVC(max_support=cap).fit(X, y)
    seconds, accuracy = time.perf_counter() - start, model.score(*noisy(TEST_ROWS, 1))
    vectors, status = len(model.support_), model.report_.status[0]
    print(
        f"{rows:>10,} {cap!s:>6} {vectors:>8,} {seconds:8.2f} {accuracy:9.4f}  {status}", flush=True
    )
    return vectors, seconds, accuracy


def draw(by_cap, exact, rows, seconds):
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    accuracy, cost, growth = figure.subplots(1, 3)
    for axes, column, name in (accuracy, 2, "held-out accuracy"), (cost, 1, "seconds to fit"):
        axes.plot(by_cap[:, 0], by_cap[:, column], "o-", label="capped")
        axes.plot(exact[0], exact[column], "s", color="C1", label="exact")
        axes.set(xscale="log", xlabel="support vectors", ylabel=name, title=f"{ROWS[0]:,} rows")
    accuracy.legend(loc="lower right")
    cost.set_ylim(bottom=0)
    growth.loglog(rows, seconds, "o-", label="capped")
    in_step = seconds[-1] * np.divide(rows, rows[-1])
    growth.loglog(rows, in_step, ":", color="grey", label="in step with the rows")
    growth.set(xlabel="rows", ylabel="seconds to fit", title=f"max_support={CAP}")
    growth.legend(loc="upper left")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=ROWS)
    parser.add_argument("--out", default="docs/large-data.png")
    options = parser.parse_args()
    print("      rows    cap  vectors  seconds  accuracy")
    by_cap, exact = np.array([measure(ROWS[0], cap) for cap in CAPS]), measure(ROWS[0], None)
    seconds = [measure(rows, CAP)[1] for rows in options.rows]
    draw(by_cap, exact, options.rows, seconds).savefig(options.out, dpi=110)


if __name__ == "__main__":
    main()
