"""The estimators against scikit-learn's."""

import doctest
import inspect

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import widemargin
from tests.support import oracle
from tests.support.samples import CLASSIFIERS, MACHINES, blobs, targets_for
from widemargin import SVC, NuSVC, OneClassSVM

INFEASIBLE_NU = dict.fromkeys(
    [
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weight_equivalence_on_sparse_data",
        "check_class_weight_classifiers",
    ],
    "nu=0.5 is infeasible for the check's weights",
)


@parametrize_with_checks(
    [machine(tol=1e-12) for machine in MACHINES],
    expected_failed_checks=lambda model: INFEASIBLE_NU if isinstance(model, NuSVC) else {},
)
@pytest.mark.filterwarnings("ignore:.*(no margin|rounding in float64 may exceed tol)")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("machine", MACHINES)
def test_parameters_and_defaults(machine):
    theirs = getattr(svm, machine.__name__)().get_params() | {"cache_size": "auto"}
    if machine in CLASSIFIERS:
        theirs["probability"] = False
    added = {"n_jobs": None, "max_time": None, "warm_start": False, "device": "cpu"}
    added |= {} if machine.__name__.startswith("Nu") else {"max_support": None}
    assert machine().get_params() == theirs | added
    assert vars(machine()) == machine().get_params()


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_fitted_attributes_and_outputs(machine, kernel, classes, form):
    X, y = blobs(classes, features=4)
    order = np.random.default_rng(0).permutation(len(y))
    X, y = form(X[order] + (3 if machine is OneClassSVM else 0)), targets_for(machine, y[order])
    params = {"kernel": kernel, "tol": 1e-8, "degree": 2}
    params |= {"nu": 0.63} if "nu" in machine().get_params() else {}
    ours = machine(**params).fit(X, y)
    theirs = getattr(svm, machine.__name__)(**params).fit(X, y)
    names = [name for name in vars(theirs) if name.endswith("_") and name[0] != "_"]
    for name in [*names, "n_support_", *["coef_"] * (kernel == "linear")]:
        mine, other = getattr(ours, name), getattr(theirs, name)
        assert (np.shape(mine), sp.issparse(mine)) == (np.shape(other), sp.issparse(other)), name
        if name != "n_iter_":  # LIBSVM keeps its kernel values in float32
            np.testing.assert_allclose(
                oracle.dense(mine), oracle.dense(other), 2e-3, 2e-3, err_msg=name
            )
    for method in {"decision_function", "score_samples"} & set(dir(theirs)):
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), 1e-4, 1e-3)
    np.testing.assert_allclose(oracle.scores(ours, X), oracle.scores(theirs, X), 1e-4, 1e-3)
    if machine is not OneClassSVM:
        np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-3)


@pytest.mark.parametrize("break_ties", [False, True])
def test_tied_votes_go_as_in_scikit_learn(break_ties):
    X, y = load_digits(return_X_y=True)
    queries = np.random.default_rng(0).uniform(0, 16, (500, 64))
    params = {"kernel": "linear", "tol": 1e-8, "break_ties": break_ties}
    ours, theirs = SVC(**params).fit(X[:300], y[:300]), svm.SVC(**params).fit(X[:300], y[:300])
    votes = np.sort(ours.decision_function(queries).round(), axis=1)
    assert (votes[:, -1] == votes[:, -2]).sum() > 10
    np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries))


@pytest.mark.parametrize("name", ["coef_", "margin_", "probA_"])
def test_derived_attributes_need_a_fit(name):
    with pytest.raises(NotFittedError):
        getattr(SVC(kernel="linear"), name)


def test_coef_needs_the_linear_kernel():
    assert not hasattr(SVC().fit(*blobs()), "coef_")


@pytest.mark.parametrize("machine", MACHINES)
def test_docstring_lists_each_parameter_and_its_example_runs(machine):
    assert all(f"\n{name} : " in machine.__doc__ for name in inspect.signature(machine).parameters)
    example = doctest.DocTestParser().get_doctest(machine.__doc__, {}, machine.__name__, None, 0)
    result = doctest.DocTestRunner().run(example)
    assert (result.failed, result.attempted > 0) == (0, True)


def test_show_config_names_what_is_in_use(isa, capsys):
    with threadpool_limits(1):
        widemargin.show_config()
    output = capsys.readouterr().out
    assert f"instruction set: {isa} " in output
    assert "threads: 1\n" in output


def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("WIDEMARGIN_ISA", "mmx")
    with pytest.raises(ValueError, match=r"WIDEMARGIN_ISA.*baseline"):
        SVC().fit(*blobs())


@pytest.mark.parametrize("machine", MACHINES)
def test_only_verbose_prints(machine, capfd):
    X, y = blobs(3)
    machine().fit(X, targets_for(machine, y))
    assert capfd.readouterr() == ("", "")
    machine(verbose=True).fit(X, targets_for(machine, y))
    bar = capfd.readouterr().err
    assert ("3/3" if machine in CLASSIFIERS else "1/1") in bar
    assert "violation" in bar
    assert "tol 0.001" in bar
