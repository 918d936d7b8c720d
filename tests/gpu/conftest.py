"""These tests run on a GPU, or with TRITON_INTERPRET=1. With neither, none is collected."""

from threading import get_ident

import pytest

from widemargin._common import devices

collect_ignore_glob = [] if devices.is_here("cuda") else ["*.py"]


@pytest.fixture(scope="session")
def card():
    return devices.find_card("cuda")


@pytest.fixture(autouse=True)
def set_costs(monkeypatch):
    """By default the CPU is left nothing, as small problems would give a real card little to do."""
    from widemargin._gpu import shapes, sources

    def install(costs):
        monkeypatch.setattr(sources, "costs_of", lambda _: costs)

    install(shapes.Costs(1e6, 0, 0))
    return install


@pytest.fixture
def launches(monkeypatch):
    """For each call of the tile, besides those of its check: (gives sums, in float32)."""
    from widemargin._gpu import scorer, sources, tile

    seen, evaluate, check = [], tile.Tile.evaluate, sources.check_tile
    checking = set()  # threads

    def spy(self, terms, weights, positions, float32=False, side=None):
        if get_ident() not in checking:
            seen.append((weights is not None, float32))
        return evaluate(self, terms, weights, positions, float32, side)

    def unseen_check(*arguments):
        checking.add(get_ident())
        check(*arguments)
        checking.remove(get_ident())

    monkeypatch.setattr(tile.Tile, "evaluate", spy)
    monkeypatch.setattr(sources, "check_tile", unseen_check)
    monkeypatch.setattr(scorer, "check_tile", unseen_check)
    return seen
