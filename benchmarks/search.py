"""Time a search of 4 C x 3 gamma x 5 folds: PathSearchCV against GridSearchCV.

Each runs on all cores, and refits the best point. "differs" is the largest difference of a
candidate's mean score from PathSearchCV's.
"""

import argparse
from functools import partial

import datasets
import numpy as np
from measure import best_time
from sklearn import svm
from sklearn.model_selection import GridSearchCV, LeaveOneOut

from widemargin import SVC, PathSearchCV

SEARCHES = {
    "PathSearchCV(SVC())": partial(PathSearchCV, SVC()),
    "GridSearchCV(SVC())": partial(GridSearchCV, SVC()),
    "GridSearchCV(SVC(), n_jobs=-1)": partial(GridSearchCV, SVC(), n_jobs=-1),
    "GridSearchCV(sklearn SVC(), n_jobs=-1)": partial(GridSearchCV, svm.SVC(), n_jobs=-1),
}


def run(search, name, rows, options):
    X, y = datasets.load(name, options.folder)
    X, y = X[:rows].copy(), y[:rows]
    scale = SVC().fit(X, y).gamma_
    grid = {"C": [0.1, 1, 10, 100], "gamma": [scale / 4, scale, 4 * scale]}
    cv = LeaveOneOut() if options.leave_one_out else 5
    time, fitted = best_time(lambda: SEARCHES[search](grid, cv=cv).fit(X, y), options.seconds)
    return X.shape, time, fitted.cv_results_["mean_test_score"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data",
        nargs="*",
        default=["narrow:4000", "broad:3000"],
        help="NAME or NAME:ROWS, such as spam or fashion:4000 (default: generated data)",
    )
    parser.add_argument("--folder", help="where to look first for NAME.npz, with X and y")
    parser.add_argument("--leave-one-out", action="store_true", help="for a few hundred rows")
    parser.add_argument("--no-sklearn", action="store_true", help="skip the slow peer")
    parser.add_argument("--seconds", type=float, default=3, help="repeat for this long")
    options = parser.parse_args()
    for data in options.data:
        name, _, rows = data.partition(":")
        ours = None
        for search in list(SEARCHES)[: -1 if options.no_sklearn else None]:
            shape, time, scores = run(search, name, int(rows) if rows else None, options)
            if ours is None:
                ours = time, scores
                print(f"\n{name}, {shape[0]:,} x {shape[1]:,}")
                print(f"{'':40}{'seconds':>9}{'ratio':>8}{'best':>8}{'differs':>9}")
            figures = f"{time / ours[0]:7.1f}x{scores.max():8.4f}"
            print(
                f"{search:40}{time:9.2f}{figures}{np.abs(scores - ours[1]).max():9.4f}", flush=True
            )


if __name__ == "__main__":
    main()
