"""Fits that stop early."""

import os
import signal
import threading
import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from tests.support import oracle
from tests.support.processes import linux_only
from tests.support.samples import MACHINES, blobs, noise, targets_for
from widemargin import SVC, OneClassSVM

each_machine = pytest.mark.parametrize("machine", MACHINES)


@each_machine
@pytest.mark.parametrize("limit", [0, 7])
def test_max_iter_is_honoured_and_reported(machine, limit):
    X, y = blobs(rows=200)
    y = targets_for(machine, y)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        model = machine(max_iter=limit).fit(X, y)
    assert caught[0].filename == __file__
    assert (model.fit_status_, np.max(model.n_iter_)) == (1, limit)
    assert model.report_.status[0] == "max_iter"
    (solved,) = oracle.problems(model, X, y)
    assert solved.dual.is_feasible(solved.multipliers)
    assert model.report_.kkt_violation[0] > model.tol


@each_machine
def test_max_time_gives_a_model_that_a_warm_start_finishes(machine):
    X, y = blobs(3, 200)
    y = targets_for(machine, y)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = machine(max_time=1e-9, warm_start=True).fit(X, y)
    assert set(model.report_.status) == {"max_time"}
    assert np.isfinite(oracle.scores(model, X)).all()
    oracle.assert_optimal(model.set_params(max_time=None).fit(X, y), X, y)


def test_max_time_cuts_short_even_the_first_gradient():
    X = np.random.default_rng(0).normal(size=(300_000, 20))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = OneClassSVM(max_time=0.01, n_jobs=1).fit(X)
    assert np.isnan(model.report_.kkt_violation[0])
    assert 0.2 < (model.predict(X[:200]) > 0).mean() < 0.8


def test_a_warning_set_to_raise_leaves_the_estimator_alone():
    model = SVC(max_iter=1)
    with warnings.catch_warnings(action="error"), pytest.raises(ConvergenceWarning):
        model.fit(*blobs())
    assert vars(model) == model.get_params()


@linux_only
@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("classes", [2, 4])
def test_ctrl_c_ends_a_long_fit_and_leaves_the_old_model(n_jobs, classes):
    model = SVC(C=1e4, n_jobs=n_jobs, max_time=100).fit(*blobs())
    before = dict(vars(model))
    X = noise(200_000)[0]
    # The timer's thread can only run if the fit has released the GIL.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, np.arange(len(X)) % classes)
    assert all(vars(model)[name] is value for name, value in before.items())
