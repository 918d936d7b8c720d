"""What a long fit does about memory, interrupts and its progress."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from tests.support.processes import linux_only, run_python
from tests.support.samples import noise
from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin._common.context import limited


@linux_only
@pytest.mark.parametrize("classes", [2, 3])
def test_a_cache_that_cannot_grow_changes_no_bit(classes):
    """The rows that this fit would cache take more than twice the memory that is left."""
    output = run_python(f"""
        X, y = noise(8000, features=130)[0], np.arange(8000) % {classes}
        expected = widemargin.SVC(cache_size=1, n_jobs=1).fit(X, y).dual_coef_
        leave_address_space(90)
        found = widemargin.SVC(cache_size=1e5, n_jobs=1).fit(X, y).dual_coef_
        print(np.array_equal(found, expected))
    """)
    assert output.split() == ["True"]


@pytest.mark.parametrize("machine", [SVC, NuSVR])
def test_a_single_problem_reports_a_fraction_done_and_can_be_stopped_there(machine):
    X, y = noise(150_000)

    def stop_once_under_way(done, _violation):
        if done > 0:
            raise KeyboardInterrupt(done)

    with pytest.raises(KeyboardInterrupt) as caught, limited(on_progress=stop_once_under_way):
        machine().fit(X, y)
    assert caught.value.args[0] < 1


def test_a_margin_too_thin_to_find_is_said():
    X, y = noise(10_000, features=7)
    with pytest.warns(ConvergenceWarning, match="too thin to find.*Raise nu"):
        model = NuSVC().fit(X, y)
    assert model.report_.status[0] == "no_margin"
    assert model.n_iter_[0] < 2_500_000
    assert np.isfinite(model.decision_function(X[:100])).all()


@pytest.mark.parametrize("machine", [SVC, SVR, NuSVR, OneClassSVM])
def test_a_huge_problem_is_not_set_up_when_no_time_is_left(machine):
    X = np.random.default_rng(0).normal(size=(500_000, 2))
    y = X[:, 0] > 0 if machine is SVC else X[:, 0] + 7
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = machine(max_time=1e-6).fit(X, y)
    assert (len(model.support_), model.fit_status_) == (0, 1)
    assert np.isnan(model.report_.kkt_violation).all()
    if machine in (SVR, NuSVR):
        np.testing.assert_allclose(model.predict(X[:3]), np.median(y), atol=1e-3)
