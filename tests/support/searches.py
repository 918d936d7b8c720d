"""What the tests of PathSearchCV share."""

from contextlib import contextmanager
from typing import ClassVar

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

from tests.support.samples import blobs
from widemargin import PathSearchCV


def mixed_blobs(classes=3, rows=20, features=3):
    X, y = blobs(classes, rows, features)
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order]


def assert_same_results(ours, theirs, tolerance=1e-5):
    ours, theirs = ours.cv_results_, theirs.cv_results_
    assert list(ours) == list(theirs)
    assert ours["params"] == theirs["params"]
    for key in ours:
        if key.startswith("param_"):
            assert ours[key].tolist() == theirs[key].tolist()
        elif key.startswith(("split", "mean_t", "std_t")):
            np.testing.assert_allclose(ours[key], theirs[key], tolerance, tolerance, err_msg=key)


def both(estimator, grid, X, y, fit_params=None, **options):
    """PathSearchCV and GridSearchCV, fitted and found to agree."""
    ours, theirs = (
        kind(estimator, grid, **options).fit(
            X.copy() if isinstance(X, np.ndarray) else X, y, **fit_params or {}
        )
        for kind in (PathSearchCV, GridSearchCV)
    )
    assert_same_results(ours, theirs)
    return ours, theirs


class CountingScaler(StandardScaler):
    seen: ClassVar[list] = []

    def fit(self, X, y=None):
        self.seen.append(X.tobytes())
        return super().fit(X)

    @classmethod
    @contextmanager
    def recording(cls):
        cls.seen.clear()
        yield cls.seen
