import pytest

from tests.reconciliation.remedies.troubles import World


@pytest.fixture(autouse=True)
def _patience(patient_gateway):
    pass


@pytest.fixture
def world(paying_runtime, imports, simulator, clock):
    clock.set("2026-11-20 12:00")
    return World(paying_runtime, imports, simulator, clock)
