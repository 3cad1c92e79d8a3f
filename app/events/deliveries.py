"""Events that a receiver has yet to accept: their retries, the dead list and replay."""

import random
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from app import audit
from app.db import Tx
from app.events.feed import EVENT_COLUMNS, Event

# Fourteen attempts in about three days, so a receiver that is down for a weekend loses nothing.
RETRY_GAPS = (
    *(timedelta(seconds=seconds) for seconds in (5, 10, 30)),
    *(timedelta(minutes=minutes) for minutes in (1, 5, 10, 30)),
    *(timedelta(hours=hours) for hours in (2, 5, 10, 14, 20, 24)),
)
# Retries come up to this share early, so that events that failed together do not return together.
_JITTER = 0.2

_DEAD = """
    dead_at IS NOT NULL AND endpoint_id = %(endpoint_id)s
    AND (%(event_id)s::text IS NULL OR event_id = %(event_id)s)
"""


def due(tx: Tx, endpoint_id: int, limit: int) -> list[Event]:
    """In the feed's order."""
    events = tx.all(
        Event,
        f"""
        SELECT {EVENT_COLUMNS} FROM delivery JOIN event ON event.id = event_id
        WHERE endpoint_id = %(id)s AND dead_at IS NULL AND next_attempt_at <= %(now)s
        ORDER BY next_attempt_at LIMIT %(limit)s
        """,
        id=endpoint_id,
        now=tx.now,
        limit=limit,
    )
    return sorted(events, key=lambda event: event.position)


def record(tx: Tx, endpoint_id: int, batch: Sequence[Event], errors: Mapping[str, str | None]) -> None:
    """`errors` has each event that was sent, with None if it was accepted. The rest stay due."""
    accepted = {event_id for event_id, error in errors.items() if error is None}
    tx.execute(
        "DELETE FROM delivery WHERE endpoint_id = %(id)s AND event_id = ANY(%(accepted)s)",
        id=endpoint_id,
        accepted=list(accepted),
    )
    tx.execute(
        """
        INSERT INTO delivery (endpoint_id, event_id, attempts, queued_at, next_attempt_at)
        SELECT %(id)s, id, 0, created_at, %(now)s FROM event WHERE id = ANY(%(waiting)s)
        ON CONFLICT DO NOTHING
        """,
        id=endpoint_id,
        now=tx.now,
        waiting=[event.id for event in batch if event.id not in accepted],
    )
    for event_id, error in errors.items():
        if error is not None:
            _record_failure(tx, endpoint_id, event_id, error)


def replay(tx: Tx, endpoint_id: int, event_id: str | None = None) -> int:
    """Starts one dead delivery afresh, or all of the endpoint's. Returns how many."""
    statement = """
        UPDATE delivery SET attempts = 0, dead_at = NULL, queued_at = %(now)s, next_attempt_at = %(now)s
    """
    return _change_dead(tx, "deliveries.replayed", statement, endpoint_id, event_id)


def discard(tx: Tx, endpoint_id: int, event_id: str | None = None) -> int:
    """Gives up on one dead delivery, or all of the endpoint's. Returns how many."""
    return _change_dead(tx, "deliveries.discarded", "DELETE FROM delivery", endpoint_id, event_id)


def retry_now(tx: Tx, endpoint_id: int) -> int:
    """For a receiver that has been mended: what waits for a later attempt becomes due. Returns how many."""
    count = tx.execute(
        """
        UPDATE delivery SET next_attempt_at = %(now)s
        WHERE endpoint_id = %(id)s AND dead_at IS NULL AND next_attempt_at > %(now)s
        """,
        id=endpoint_id,
        now=tx.now,
    )
    if count:
        audit.record(tx, "deliveries.retried", f"endpoint:{endpoint_id}", count=count)
    return count


def _change_dead(tx: Tx, action: str, statement: str, endpoint_id: int, event_id: str | None) -> int:
    count = tx.execute(f"{statement} WHERE {_DEAD}", endpoint_id=endpoint_id, event_id=event_id, now=tx.now)
    if count:
        audit.record(tx, action, f"endpoint:{endpoint_id}", count=count, event_id=event_id)
    return count


def _record_failure(tx: Tx, endpoint_id: int, event_id: str, error: str) -> None:
    this_one = "endpoint_id = %(endpoint_id)s AND event_id = %(event_id)s"
    key = {"endpoint_id": endpoint_id, "event_id": event_id}
    next_attempt_at = _next_attempt(
        tx.now, tx.value(f"SELECT attempts FROM delivery WHERE {this_one}", **key)
    )
    tx.execute(
        f"""
        UPDATE delivery
        SET attempts = attempts + 1, last_error = %(error)s, next_attempt_at = %(next)s, dead_at = %(dead_at)s
        WHERE {this_one}
        """,
        error=error,
        next=next_attempt_at,
        dead_at=None if next_attempt_at else tx.now,
        **key,
    )


def _next_attempt(now: datetime, earlier_attempts: int) -> datetime | None:
    if earlier_attempts >= len(RETRY_GAPS):
        return None
    return now + RETRY_GAPS[earlier_attempts] * random.uniform(1 - _JITTER, 1)
