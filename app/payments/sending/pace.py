"""The rate limit that all background work shares, across processes."""

import time

from app.runtime import Runtime

# How far ahead the sweeper books turns. A turn that comes a little late then costs no part of the rate.
MAX_WAIT_S = 2
# Other work gives way to the sweeper for this long, and then queues like it, so that it is never starved.
_GIVE_WAY_S = 10


def wait_turn(runtime: Runtime, *, urgent: bool = False) -> None:
    """Call it before each background call to the gateway, with no transaction open."""
    gap_s = 1 / runtime.settings.gateway_rate_per_s
    give_way_until = time.monotonic() + (0 if urgent else _GIVE_WAY_S)
    while (wait_s := _book(runtime, gap_s, queue=time.monotonic() >= give_way_until)) is None:
        time.sleep(gap_s)
    time.sleep(max(0, wait_s))


def _book(runtime: Runtime, gap_s: float, *, queue: bool) -> float | None:
    """Seconds until the turn. Without `queue`, None unless it is the very next."""
    with runtime.db.autocommit() as tx:
        wait_s: float | None = tx.value(
            """
            INSERT INTO gateway_pace AS pace (next_at)
            VALUES (clock_timestamp() + make_interval(secs => %(gap)s))
            ON CONFLICT (singleton) DO UPDATE
            SET next_at = greatest(pace.next_at + make_interval(secs => %(gap)s), excluded.next_at)
            WHERE %(queue)s OR pace.next_at <= excluded.next_at
            RETURNING extract(epoch FROM next_at - clock_timestamp())::float - %(gap)s
            """,
            gap=gap_s,
            queue=queue,
        )
        return wait_s
