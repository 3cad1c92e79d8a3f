"""After a restore the gateway knows more than the database does, and nothing is sent until they agree."""

from datetime import datetime

from app.db import Tx
from app.refusals import Unavailable


class CatchingUp(Unavailable):
    def __init__(self) -> None:
        super().__init__("Trueup has been restored, and is catching up with the gateway. Try again shortly.")


def begin_catch_up(tx: Tx, since: datetime) -> None:
    """`since` is when the backup began. What was queued then may have been sent since, so it is unknown."""
    tx.execute(
        """
        WITH doubted AS (
            UPDATE operation
            SET state = CASE state WHEN 'waiting' THEN state ELSE 'unknown' END,
                sent_at = coalesce(sent_at, %(since)s), leased_until = NULL, next_check_at = %(now)s
            RETURNING refund_id
        ), sent AS (
            UPDATE refund SET sent_at = %(since)s
            WHERE sent_at IS NULL AND id IN (SELECT refund_id FROM doubted)
        )
        INSERT INTO catch_up (since) VALUES (%(since)s)
        ON CONFLICT (singleton) DO UPDATE SET since = least(catch_up.since, excluded.since)
        """,
        since=since,
        now=tx.now,
    )


def catching_up_since(tx: Tx) -> datetime | None:
    since: datetime | None = tx.value("SELECT since FROM catch_up")
    return since


def refuse_while_catching_up(tx: Tx) -> None:
    if catching_up_since(tx):
        raise CatchingUp
