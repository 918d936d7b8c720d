"""Small seeded data sets, and one way to fit any kernel machine to them."""

import numpy as np
import scipy.sparse as sp

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

CLASSIFIERS = [SVC, NuSVC]
MACHINES = [*CLASSIFIERS, SVR, NuSVR, OneClassSVM]
NATIVE_KERNELS = ["linear", "poly", "rbf", "sigmoid", "laplacian", "chi2"]


def blobs(classes=2, rows=20, features=3, seed=0):
    """Standard normal rows, with class c moved by 2c along the first axis."""
    y = np.repeat(np.arange(classes), rows)
    X = np.random.default_rng(seed).normal(size=(len(y), features))
    X[:, 0] += 2 * y
    return X, y


def noise(rows, features=10, seed=0):
    """Labels that have nothing to do with the rows: slow to fit at a large C."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, features)), rng.integers(2, size=rows)


def documents(rows=120, words=3000, classes=2, seed=0):
    """Wide sparse counts, with a few frequent columns and many rare ones."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    columns = (words ** rng.random((rows, 25)) + 7 * y[:, None]).astype(int) % words
    parts = rng.random(columns.size), (np.repeat(np.arange(rows), 25), columns.ravel())
    return sp.csr_array(parts, (rows, words)), y


def targets_for(machine, y):
    """Labels for a classifier, a quantity for a regressor, and None for one class."""
    kind = machine if isinstance(machine, type) else type(machine)
    if kind is OneClassSVM:
        return None
    return y if kind in CLASSIFIERS else y + 0.4 * np.sin(np.arange(len(y)))
