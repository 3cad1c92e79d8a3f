"""Tickets that data opens and data closes."""

from collections.abc import Mapping

from psycopg.types.json import Jsonb

from app import tickets
from app.db import Tx
from app.money import Money

# A finding closed in these words may be raised again. One that a person closed may not.
EXPLAINED = "Explained by later data"
# Ticket `raised` is open, or a person has settled it. One that went with an undone import settles nothing.
STANDS = f"""(raised.resolution IS DISTINCT FROM '{EXPLAINED}'
    AND (raised.closed_at IS NULL OR (SELECT undone_at FROM import WHERE id = raised.import_id) IS NULL))"""


def close_where(tx: Tx, condition: str, resolution: str = EXPLAINED, /, **params: object) -> int:
    """Closes each open ticket `t` that meets the condition. The caller posts for whatever they held."""
    return tx.execute(
        f"""
        WITH closed AS (
            UPDATE ticket t SET held_minor = 0, closed_at = %(now)s, resolution = %(resolution)s
            WHERE t.closed_at IS NULL AND {condition} RETURNING t.id
        )
        INSERT INTO ticket_history (ticket_id, at, actor, action, text)
        SELECT id, %(now)s, %(actor)s, 'closed', %(resolution)s FROM closed
        """,
        now=tx.now,
        actor=tx.actor,
        resolution=resolution,
        **params,
    )


def not_yet_raised(kind: tickets.Kind, subject: str) -> str:
    """A condition on the SQL expression `subject`: its ticket is neither open nor settled by a person."""
    return f"""NOT EXISTS (
        SELECT FROM ticket raised WHERE raised.subject = {subject} AND raised.kind = '{kind}' AND {STANDS})"""


def report_difference(
    tx: Tx, kind: tickets.Kind, subject: str, difference: Money, *, gateway: str, detail: Mapping[str, object]
) -> None:
    """Keeps a ticket open while the difference lasts, unless a person has accepted that very one."""
    same = tx.value(
        """
        SELECT true FROM ticket
        WHERE subject = %(subject)s AND kind = %(kind)s AND detail = %(detail)s
          AND resolution IS DISTINCT FROM %(explained)s
        """,
        subject=subject,
        kind=kind,
        detail=Jsonb(detail),
        explained=EXPLAINED,
    )
    if same and difference:
        return
    close_where(tx, "t.subject = %(subject)s AND t.kind = %(kind)s", subject=subject, kind=kind)
    if difference:
        tickets.open_ticket(tx, kind, subject, abs(difference), gateway=gateway, detail=detail)
