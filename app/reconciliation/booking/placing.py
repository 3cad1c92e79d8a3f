"""Changing where a line's gross sits. Rules only change lines: the books follow when `restating` ends."""

from collections.abc import Iterator
from contextlib import contextmanager

from app.db import Tx
from app.reconciliation import imports
from app.reconciliation.booking import journals, line_tickets, totals
from app.reconciliation.staging import note_growth, scratch


@contextmanager
def restating(tx: Tx) -> Iterator[None]:
    """Remembers each line as it first was, in `line_before`, and then posts only what differs."""
    imports.lock(tx)
    scratch(tx, "line_before", "SELECT * FROM settlement_line LIMIT 0")
    tx.execute("ALTER TABLE line_before ADD PRIMARY KEY (id)")
    _notice_remedies(tx)
    yield
    if tx.value("SELECT EXISTS (SELECT FROM line_before)"):
        tx.execute("ANALYZE line_before")
        journals.post_moves(tx)
        totals.count_moves(tx)
        line_tickets.follow_moves(tx)


def place(tx: Tx, verdicts: str, /, **params: object) -> int:
    """The query gives the `id` of each line that changes, and the columns that do."""
    count = scratch(tx, "verdict", verdicts, **params)
    if count:
        columns = tx.column(
            "SELECT attname FROM pg_attribute WHERE attrelid = 'verdict'::regclass AND attnum > 0"
        )
        assignments = ", ".join(f"{column} = v.{column}" for column in columns if column != "id")
        _remember(tx, "id IN (SELECT id FROM verdict)")
        tx.execute(f"UPDATE settlement_line l SET {assignments} FROM verdict v WHERE l.id = v.id")
        note_growth(tx, count, "settlement_line")
    return count


def place_line(tx: Tx, line_id: int, **columns: object) -> None:
    assignments = ", ".join(f"{column} = %({column})s" for column in columns)
    _remember(tx, "id = %(id)s", id=line_id)
    tx.execute(f"UPDATE settlement_line SET {assignments} WHERE id = %(id)s", id=line_id, **columns)


def _remember(tx: Tx, condition: str, **params: object) -> None:
    tx.execute(
        f"INSERT INTO line_before SELECT * FROM settlement_line WHERE {condition} ON CONFLICT DO NOTHING",
        **params,
    )


def _notice_remedies(tx: Tx) -> None:
    """Once a remedy has drawn on a line's ticket, a match would move that money a second time.

    If the remedy has been taken back, the line waits again.
    """
    intact = f"{line_tickets.HOLDS_GROSS} AND t.closed_at IS NULL AND t.held_minor = l.gross_minor"
    place(
        tx,
        f"""
        SELECT l.id, 'explained' AS outcome FROM settlement_line l
        WHERE l.outcome IN ('unmatched', 'duplicate')
          AND NOT EXISTS (SELECT FROM ticket t WHERE t.line_id = l.id AND {intact})
        UNION ALL
        SELECT l.id, CASE t.kind WHEN 'duplicate_line' THEN 'duplicate' ELSE 'unmatched' END
        FROM ticket t JOIN settlement_line l ON l.id = t.line_id
        WHERE l.outcome = 'explained' AND {intact}
        """,
    )
    totals.count_moves(tx)
    tx.execute("TRUNCATE line_before")
