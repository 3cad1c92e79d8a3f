"""Telling people of an alert: once when it fires, and once when it clears."""

from collections.abc import Collection
from datetime import timedelta

from app import preferences
from app.db import Database, Tx
from app.operations.alerts import Alert, firing_alerts
from app.operations.channels import ChannelFailed, Send, channels
from app.runtime import Runtime

# News older than this would mislead more than it told.
_NOTICE_LIFE = timedelta(days=1)
_NOTICES_PER_RUN = 50


def notify(runtime: Runtime) -> list[str]:
    """Returns the subject of each change. A channel that fails gets its notices on a later run."""
    configured = channels(runtime.settings)
    changes = runtime.db.run(lambda tx: _record(tx, firing_alerts(tx, runtime.settings), configured))
    failures = []
    for channel, send in configured.items():
        try:
            _send_queued(runtime.db, channel, send)
        except ChannelFailed as failure:
            failures.append(str(failure))
    if failures:
        raise ChannelFailed(" ".join(failures))
    return changes


def _record(tx: Tx, firing: list[Alert], channel_names: Collection[str]) -> list[str]:
    news = [
        *((f"Cleared: {title}", "This alert has stopped firing.") for title in _clear_all_but(tx, firing)),
        *(
            (f"Firing: {alert.title}", f"{alert.detail}\nSee {alert.href} in the dashboard.")
            for alert in firing
            if _fire(tx, alert)
        ),
    ]
    tx.execute("DELETE FROM alert_notice WHERE queued_at < %(oldest)s", oldest=tx.now - _NOTICE_LIFE)
    sender = " ".join(["Trueup", *preferences.read(tx).company_name.split()])
    for subject, body in news:
        tx.execute(
            """
            INSERT INTO alert_notice (channel, subject, body, queued_at)
            SELECT unnest(%(channels)s::text[]), %(subject)s, %(body)s, %(now)s
            """,
            channels=list(channel_names),
            subject=f"[{sender}] {subject}",
            body=body,
            now=tx.now,
        )
    return [subject for subject, _ in news]


def _fire(tx: Tx, alert: Alert) -> bool:
    """False if it was firing already."""
    inserted = tx.execute(
        """
        INSERT INTO alert_episode (name, title, detail, fired_at)
        VALUES (%(name)s, %(title)s, %(detail)s, %(now)s) ON CONFLICT DO NOTHING
        """,
        name=alert.name,
        title=alert.title,
        detail=alert.detail,
        now=tx.now,
    )
    return bool(inserted)


def _clear_all_but(tx: Tx, firing: list[Alert]) -> list[str]:
    return tx.column(
        """
        UPDATE alert_episode SET cleared_at = %(now)s
        WHERE cleared_at IS NULL AND name <> ALL(%(firing)s) RETURNING title
        """,
        now=tx.now,
        firing=[alert.name for alert in firing],
    )


def _send_queued(db: Database, channel: str, send: Send) -> None:
    """Stops at a failure, so that "cleared" never overtakes "firing"."""
    with db.transaction() as tx:
        notices = tx.rows(
            "SELECT * FROM alert_notice WHERE channel = %(channel)s ORDER BY id LIMIT %(limit)s",
            channel=channel,
            limit=_NOTICES_PER_RUN,
        )
    for notice in notices:
        send(notice.subject, notice.body)
        with db.transaction() as tx:
            tx.execute("DELETE FROM alert_notice WHERE id = %(id)s", id=notice.id)
