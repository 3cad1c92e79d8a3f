"""The relay: carries the feed to every receiver, at least once, each at its own pace.

A worker leases an endpoint, sends it a batch with no transaction open, and records the replies. If it dies in
between, the lease runs out and the batch is sent again.
"""

import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import urllib3

from app.db import Database, Tx
from app.events import deliveries
from app.events.endpoints import MAX_ENDPOINTS
from app.events.feed import Event, events_after, place
from app.events.sending import CONNECTIONS, TIMEOUT_S, Reply, Round

_BATCH = 500
# Twice what the slowest round takes.
_LEASE = timedelta(seconds=4 * TIMEOUT_S)
# A busy relay still ends its run this often, so that the run is recorded.
_RUN_S = 10
# How soon a new event reaches the others while one receiver hangs.
_POLL_S = 0.25


@dataclass(frozen=True, slots=True)
class _Lease:
    endpoint_id: int
    url: str
    secret: str = field(repr=False)
    relayed_through: int
    ends_at: datetime


def relay(db: Database, stopping: threading.Event) -> int:
    """Sends what is due, and returns how many deliveries were accepted."""
    ends = time.monotonic() + _RUN_S
    rounds: list[Future[int]] = []
    with (
        urllib3.PoolManager(MAX_ENDPOINTS, maxsize=CONNECTIONS) as http,
        ThreadPoolExecutor(MAX_ENDPOINTS) as threads,
    ):

        def start_rounds(*, healthy_only: bool) -> list[Future[int]]:
            db.run(place)
            leases = db.run(lambda tx: _lease(tx, healthy_only=healthy_only))
            started = [threads.submit(_run_round, db, http, lease) for lease in leases]
            rounds.extend(started)
            return started

        running = set(start_rounds(healthy_only=False))
        while running and time.monotonic() < ends and not stopping.is_set():
            running = wait(running, _POLL_S, FIRST_COMPLETED).not_done
            running.update(start_rounds(healthy_only=False))
        # Time is up, but the others are served for as long as a slow receiver keeps the run open.
        while running := wait(running, _POLL_S).not_done:
            start_rounds(healthy_only=True)
    return sum(finished.result() for finished in rounds)


def _lease(tx: Tx, *, healthy_only: bool) -> list[_Lease]:
    return tx.all(
        _Lease,
        """
        UPDATE endpoint SET free_at = %(ends_at)s WHERE id IN (
            SELECT id FROM endpoint
            WHERE disabled_at IS NULL AND free_at <= %(now)s AND (last_error IS NULL OR NOT %(healthy_only)s)
              AND (relayed_through < (SELECT last_position FROM event_feed) OR EXISTS (
                  SELECT FROM delivery
                  WHERE endpoint_id = endpoint.id AND dead_at IS NULL AND next_attempt_at <= %(now)s))
            FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING id AS endpoint_id, url, secret, relayed_through, free_at AS ends_at
        """,
        now=tx.now,
        ends_at=tx.now + _LEASE,
        healthy_only=healthy_only,
    )


def _run_round(db: Database, http: urllib3.PoolManager, lease: _Lease) -> int:
    with db.transaction() as tx:
        batch = deliveries.due(tx, lease.endpoint_id, _BATCH)
        batch += events_after(tx, lease.relayed_through, _BATCH - len(batch))
    replies = Round(http, lease.url, lease.secret).send(batch)
    db.run(lambda tx: _record(tx, lease, batch, replies))
    return sum(reply.error is None for reply in replies.values())


def _record(tx: Tx, lease: _Lease, batch: list[Event], replies: dict[str, Reply]) -> None:
    errors = {event_id: reply.error for event_id, reply in replies.items()}
    still_held = tx.execute(
        """
        UPDATE endpoint SET
            relayed_through = greatest(relayed_through, %(position)s),
            free_at = %(free_at)s,
            last_error = %(error)s,
            last_delivered_at = CASE WHEN %(delivered)s THEN %(now)s ELSE last_delivered_at END,
            disabled_at = CASE WHEN %(gone)s THEN %(now)s ELSE disabled_at END
        WHERE id = %(id)s AND free_at = %(ends_at)s
        """,
        id=lease.endpoint_id,
        ends_at=lease.ends_at,
        now=tx.now,
        position=max((event.position for event in batch), default=0),
        free_at=tx.now + timedelta(seconds=max((reply.rest_s for reply in replies.values()), default=0)),
        error=next(filter(None, errors.values()), None),
        delivered=None in errors.values(),
        gone=any(reply.gone for reply in replies.values()),
    )
    if still_held:
        deliveries.record(tx, lease.endpoint_id, batch, errors)
