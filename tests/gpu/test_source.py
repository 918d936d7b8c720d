"""The device's Source against the core's conformance check, across the edges of its tiles."""

import numpy as np
import pytest
import scipy.sparse as sp

from tests.support.samples import NATIVE_KERNELS, blobs
from widemargin import SVC
from widemargin._common.context import Context
from widemargin._core import DeviceSources
from widemargin._gpu import shapes, sources, tile
from widemargin._kernel.kernels import Kernel


def rows_of(count, features):
    rng = np.random.default_rng(count)
    return rng.exponential(size=(count, features)) * (rng.random((count, features)) < 0.8)


def kernel_for(name, features):
    return Kernel(name, 1 / features, 0.5, 3)


@pytest.mark.parametrize("name", NATIVE_KERNELS)
@pytest.mark.parametrize(("rows", "features"), [(1, 1), (33, 17), (129, 5), (31, 65)])
def test_every_kernel_conforms(name, rows, features, card):
    assert not sources.broken_promises(kernel_for(name, features), rows_of(rows, features), card)


@pytest.mark.parametrize("capability", [shapes.HOPPER, (8, 0)])
@pytest.mark.parametrize("features", [16, 70])
@pytest.mark.parametrize("rows", [15, 16, 17, 32, 63, 64, 65, 127, 128, 255, 256, 257])
def test_rows_across_the_edges(rows, features, capability, card):
    card = card._replace(capability=min(capability, card.capability))
    assert not sources.broken_promises(kernel_for("rbf", features), rows_of(rows, features), card)


@pytest.mark.parametrize("features", [5, 70])
def test_a_program_that_takes_its_terms_in_several_turns(features, card):
    card, X = sources.in_one_lane(card), rows_of(260, features)
    assert not sources.broken_promises(kernel_for("rbf", features), X, card)


@pytest.mark.parametrize("last_digits", [False, True])
@pytest.mark.parametrize("features", [3, 4, 15, 31, 32, 33, 63, 64, 127, 128, 129])
def test_features_across_the_edges(features, last_digits, card):
    X = rows_of(9, features)
    assert not sources.broken_promises(kernel_for("rbf", features), X, card, last_digits)


@pytest.mark.parametrize("degree", [0, 1, 2, 5, 6])
def test_each_power(degree, card):
    assert not sources.broken_promises(Kernel("poly", 0.3, 0.0, degree), rows_of(20, 4), card)


@pytest.mark.parametrize("form", [np.float32, sp.csr_array])
def test_other_forms_of_input(form, card):
    X = rows_of(40, 300) * (np.random.default_rng(0).random((40, 300)) < 0.05)
    assert not sources.broken_promises(kernel_for("rbf", 20), form(X), card)


@pytest.mark.parametrize("name", ["rbf", "poly"])
def test_rows_of_very_different_sizes_keep_their_digits(name, card):
    X = rows_of(40, 6) * np.logspace(-6, 2, 40)[:, None]
    assert not sources.broken_promises(Kernel(name, 1.0, 0.0, 1), X, card)


def test_the_rounding_model_covers_the_tensor_cores(card):
    """Their errors add up most where every product has one sign, and the rows are long."""
    X = 1 + np.random.default_rng(0).random((20, 3000))
    assert not sources.broken_promises(Kernel("poly", 1 / 3000, 0.0, 1), X, card)


@pytest.mark.parametrize("features", [5, 70])
def test_it_conforms_where_the_cpu_takes_the_small_calls(features, card):
    costs = shapes.Costs(1e6, call=3e4)
    mixed = DeviceSources(sources.DeviceData(X := rows_of(150, features), card), costs)
    assert not mixed.broken_promises(kernel_for("rbf", features), X, False, Context.start(3))


@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize("call", ["fit", "predict"])
def test_a_card_that_disagrees_with_the_cpu_is_an_error(call, float32, monkeypatch):
    X, y = blobs()
    model, evaluate = SVC().fit(X, y).set_params(device="cuda"), tile.Tile.evaluate

    def faulty(self, terms, weights, positions, rough=False, side=None):
        error = (1e-3 if rough else 1e-9) * (rough == float32)
        return evaluate(self, terms, weights, positions, rough, side) * (1 + error)

    monkeypatch.setattr(tile.Tile, "evaluate", faulty)
    sources._check_once.cache_clear()
    with pytest.raises(RuntimeError, match="computes the rbf kernel wrongly"):
        model.fit(X, y) if call == "fit" else model.predict(X)
