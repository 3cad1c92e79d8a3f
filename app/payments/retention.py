"""Removing what is kept only for a while: idempotency keys, and the record of calls and webhooks."""

from datetime import datetime, timedelta

from app.runtime import Runtime

# Small enough that no request waits for long on a key that is being removed.
_BATCH_ROWS = 5_000


def prune(runtime: Runtime) -> int:
    """Returns the number of rows removed."""
    settings = runtime.settings
    with runtime.db.transaction() as tx:
        now = tx.now
        # A client that has been told to wait gets the key's whole life to come back for the outcome.
        tx.execute(
            """
            UPDATE idempotency_key used SET expires_at = %(renewed)s
            WHERE response IS NULL AND expires_at <= %(now)s AND is_unresolved(used)
            """,
            renewed=now + timedelta(seconds=settings.idempotency_ttl_s),
            now=now,
        )
    old = now - timedelta(days=settings.call_retention_days)
    return (
        _remove(runtime, "idempotency_key", "expires_at <= %(before)s AND NOT is_unresolved(old)", now)
        + _remove(runtime, "gateway_call", "at < %(before)s", old)
        + _remove(runtime, "webhook", "received_at < %(before)s", old)
    )


def _remove(runtime: Runtime, table: str, condition: str, before: datetime) -> int:
    removed, batch = 0, _BATCH_ROWS
    while batch == _BATCH_ROWS and not runtime.stopping.is_set():
        with runtime.db.transaction() as tx:
            batch = tx.execute(
                f"""
                DELETE FROM {table} WHERE ctid = ANY(ARRAY(
                    SELECT ctid FROM {table} old WHERE {condition} LIMIT %(batch)s FOR UPDATE SKIP LOCKED))
                """,
                before=before,
                batch=_BATCH_ROWS,
            )
        removed += batch
    return removed
