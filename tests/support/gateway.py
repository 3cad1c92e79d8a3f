"""A simulated gateway on the test's clock, and a Trueup that takes payments through it."""

import pytest

from app.runtime import Runtime
from app.settings import Settings

# Long enough for a busy machine. Only the faults that stall a call wait it out; a lost reply costs no time.
GATEWAY_TIMEOUT_S = 1.5
# Late calls wait for `simulator.faults.execute_late()`, or for the clock to be moved this far.
LATE_CALL_DELAY_S = 3600


@pytest.fixture
def simulator(clock):
    from app.simulator import Simulator

    with Simulator(clock=clock) as simulator:
        simulator.faults.delay_s = LATE_CALL_DELAY_S
        yield simulator


@pytest.fixture
def paying_settings(settings, simulator):
    fast = {"gateway_timeout_s": GATEWAY_TIMEOUT_S, "gateway_rate_per_s": 10_000}
    return Settings(**settings.model_dump(exclude_unset=True) | simulator.settings | fast)


@pytest.fixture
def paying_runtime(paying_settings, db):
    return Runtime(paying_settings, db)
