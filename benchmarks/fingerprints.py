"""Prints a hash of each of a set of fits. A change that is to alter no bit must keep them all."""

import hashlib
import warnings
from itertools import product

import numpy as np
import scipy.sparse as sp

import widemargin

KERNEL_MACHINES = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
LINEAR_SETTINGS = {
    "LinearSVC": [{}, {"loss": "hinge"}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}],
    "LinearSVR": [{}, {"loss": "squared_epsilon_insensitive", "penalize_intercept": False}],
}
ATTRIBUTES = ("support_", "dual_coef_", "coef_", "intercept_", "n_iter_", "margin_")


def data_sets():
    rng = np.random.default_rng(0)
    for rows, features, classes in (90, 4, 3), (1200, 12, 2), (500, 600, 4):
        y = np.arange(rows) % classes
        X = np.abs(rng.normal(size=(rows, features)) + y[:, None])
        X = sp.csr_array(X * (rng.random(X.shape) < 0.05)) if features > 256 else X
        yield X, y, rng.choice([0, 1, 2.5], rows)


def models():
    for name, kernel in product(KERNEL_MACHINES, ("linear", "poly", "rbf", "laplacian", "chi2")):
        yield getattr(widemargin, name)(kernel=kernel)
    for name, settings in LINEAR_SETTINGS.items():
        yield from (getattr(widemargin, name)(**each) for each in settings)


def fingerprint(model, X):
    parts = [getattr(model, name) for name in ATTRIBUTES if hasattr(model, name)]
    parts += [
        model.report_,
        model.predict(X),
        getattr(model, "decision_function", model.predict)(X),
    ]
    arrays = (np.asarray(part.toarray() if sp.issparse(part) else part) for part in parts)
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def main():
    warnings.simplefilter("ignore")
    for (X, y, weights), model in product(data_sets(), models()):
        print(fingerprint(model.fit(X, y, sample_weight=weights), X), X.shape, model)


if __name__ == "__main__":
    main()
