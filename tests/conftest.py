import os

import pytest
from hypothesis import HealthCheck, settings

from widemargin._common.context import AVAILABLE_SETS

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("WIDEMARGIN_EXAMPLES", "60")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=AVAILABLE_SETS)
def isa(request, monkeypatch):
    """Runs a test on every instruction set that this machine has."""
    monkeypatch.setenv("WIDEMARGIN_ISA", request.param)
    return request.param
