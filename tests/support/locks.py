"""Setting up a race so that it goes the same way every time."""

import time

import pytest

POLL_S = 0.005
POLLS = 4_000


@pytest.fixture
def until_blocked(superuser):
    """Returns once another session of this database waits for a lock."""

    def wait():
        for _ in range(POLLS):
            if superuser.execute(
                "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
            ).rowcount:
                return
            time.sleep(POLL_S)
        pytest.fail("Nothing came to wait for a lock.")

    return wait
