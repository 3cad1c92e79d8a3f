"""Writing to the audit log."""

import json

from app.db import Tx


def record(tx: Tx, action: str, subject: str, /, *, reason: str | None = None, **detail: object) -> None:
    """Commits with the change itself: `record(tx, "journal.reversed", "journal:12", reason=why)`."""
    tx.execute(
        """
        INSERT INTO audit_log (at, actor, action, subject, reason, detail)
        VALUES (%(at)s, %(actor)s, %(action)s, %(subject)s, %(reason)s, %(detail)s)
        """,
        at=tx.now,
        actor=tx.actor,
        action=action,
        subject=subject,
        reason=reason,
        detail=json.dumps(detail, default=str),
    )
