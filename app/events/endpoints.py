"""The receivers of events."""

import base64
import secrets
from dataclasses import dataclass
from datetime import datetime

from app import audit
from app.db import Tx
from app.events.addresses import check_url
from app.events.feed import place
from app.refusals import Conflict, NotFound

# The relay gives each its own threads.
MAX_ENDPOINTS = 20

_SECRET_BYTES = 32


class EndpointNotFound(NotFound):
    pass


class EndpointExists(Conflict):
    pass


class TooManyEndpoints(Conflict):
    pass


@dataclass(frozen=True, slots=True)
class Endpoint:
    id: int
    label: str
    created_at: datetime
    disabled_at: datetime | None
    last_delivered_at: datetime | None
    last_error: str | None
    # Events that it has yet to accept, leaving out the dead ones.
    backlog: int
    waiting_since: datetime | None
    dead: int


def add_endpoint(tx: Tx, url: str) -> str:
    """It receives the events from now on. Returns its signing secret."""
    url = url.strip()
    check_url(url)
    tx.lock("endpoints")
    present = tx.column("SELECT url FROM endpoint")
    if url in present:
        raise EndpointExists("A receiver has this address already.")
    if len(present) >= MAX_ENDPOINTS:
        raise TooManyEndpoints(f"There can be at most {MAX_ENDPOINTS} receivers. Remove one first.")
    place(tx, limit=None)
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(_SECRET_BYTES)).decode()
    (added,) = tx.rows(
        """
        INSERT INTO endpoint (url, secret, created_at, relayed_through, free_at)
        SELECT %(url)s, %(secret)s, %(now)s, last_position, %(now)s FROM event_feed RETURNING id, label
        """,
        url=url,
        secret=secret,
        now=tx.now,
    )
    audit.record(tx, "endpoint.added", f"endpoint:{added.id}", url=added.label)
    return secret


def list_endpoints(tx: Tx) -> list[Endpoint]:
    return tx.all(
        Endpoint,
        """
        SELECT id, label, created_at, disabled_at, last_delivered_at, last_error, waiting_since,
               last_position - relayed_through + (SELECT count(*) FROM event WHERE position IS NULL)
                   + (SELECT count(*) FROM delivery WHERE endpoint_id = id AND dead_at IS NULL) AS backlog,
               (SELECT count(*) FROM delivery WHERE endpoint_id = id AND dead_at IS NOT NULL) AS dead
        FROM endpoint JOIN endpoint_wait USING (id) CROSS JOIN event_feed ORDER BY id
        """,
    )


def pause_endpoint(tx: Tx, endpoint_id: int) -> None:
    """Its events wait for it."""
    _change(tx, endpoint_id, "endpoint.paused", "UPDATE endpoint SET disabled_at = %(now)s")


def resume_endpoint(tx: Tx, endpoint_id: int) -> None:
    """It catches up from where it stopped."""
    _change(tx, endpoint_id, "endpoint.resumed", "UPDATE endpoint SET disabled_at = NULL")


def remove_endpoint(tx: Tx, endpoint_id: int) -> None:
    _change(tx, endpoint_id, "endpoint.removed", "DELETE FROM endpoint")


def _change(tx: Tx, endpoint_id: int, action: str, statement: str) -> None:
    label = tx.value(f"{statement} WHERE id = %(id)s RETURNING label", id=endpoint_id, now=tx.now)
    if label is None:
        raise EndpointNotFound(f"There is no receiver {endpoint_id}.")
    audit.record(tx, action, f"endpoint:{endpoint_id}", url=label)
