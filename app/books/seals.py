"""Seals: a hash over each closed month's entries, chained to the month before."""

import hashlib
from collections.abc import Iterator
from datetime import date

from app import audit
from app.books.closes import Close, oldest_unsealed
from app.books.periods import Month
from app.db import Database, Tx

# Each batch is one short statement, so sealing holds neither a month in memory nor an old snapshot.
_BATCH_JOURNALS = 5_000
_LARGEST_ID = 2**63 - 1


def seal_closed_months(db: Database) -> list[Month]:
    """Seals each close that has no seal yet. Its days take no postings, so nothing has to wait for this."""
    sealed = []
    while month := db.run(_seal_oldest):
        sealed.append(month)
    return sealed


def compute_seal(tx: Tx, close: Close) -> tuple[str, int]:
    """SHA-256 of a heading and then one line for each entry; and how many entries there were."""
    digest = hashlib.sha256(f"{close.month} {close.previous_seal or 'first'}\n".encode())
    entries = 0
    for batch in _batches(tx, close):
        digest.update(batch)
        entries += batch.count(b"\n")
    return digest.hexdigest(), entries


def _seal_oldest(tx: Tx) -> Month | None:
    close = oldest_unsealed(tx) if tx.try_lock("seals") else None
    if close is None:
        return None
    seal, entries = compute_seal(tx, close)
    tx.execute("INSERT INTO period_seal VALUES (%(id)s, %(seal)s, %(n)s)", id=close.id, seal=seal, n=entries)
    audit.record(tx, "period.sealed", close.month.subject, seal=seal, entries=entries)
    return close.month


def _batches(tx: Tx, close: Close) -> Iterator[bytes]:
    day, journal_id = close.after_day or date.min, _LARGEST_ID
    while True:
        ((day, journal_id, text),) = tx.rows(
            """
            WITH batch AS (
                SELECT business_day, id FROM journal
                WHERE (business_day, id) > (%(day)s, %(id)s) AND business_day <= %(last)s
                ORDER BY business_day, id LIMIT %(size)s
            )
            SELECT max(b.business_day), (SELECT id FROM batch ORDER BY business_day DESC, id DESC LIMIT 1),
                   string_agg(l.line || chr(10), '' ORDER BY b.business_day, b.id, l.position)
            FROM batch b, LATERAL (SELECT * FROM sealed_line WHERE journal_id = b.id OFFSET 0) l
            """,
            day=day,
            id=journal_id,
            last=close.last_day,
            size=_BATCH_JOURNALS,
        )
        if text is None:
            return
        yield text.encode()
