import pytest

from widemargin import _core


@pytest.fixture
def counters(monkeypatch):
    """What the solver did in the latest fit."""
    seen = {}

    class Spy(_core.Session):
        def train(self, *arguments):
            solution = super().train(*arguments)
            seen.update(solution["counters"])
            return solution

    monkeypatch.setattr(_core, "Session", Spy)
    return seen
