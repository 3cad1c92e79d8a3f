"""Payments and refunds that disagree with their journals. Only a change made outside Trueup leads to one."""

from datetime import datetime

from app import payments, tickets
from app.db import Tx
from app.money import Money
from app.reconciliation import imports
from app.reconciliation.findings import close_where

# What each capture and refund should have put on `gateway_receivable`, and what its journal did.
_COMPARED = """
    SELECT fact.*, fact.expected_minor - coalesce((
        SELECT sum(e.signed_minor) FROM standing_journal j JOIN signed_entry e ON e.journal_id = j.id
        WHERE j.key = fact.kind || ':' || coalesce(fact.refund_id, fact.payment_id)
          AND e.code = 'gateway_receivable'
    ), 0)::bigint AS short_minor
    FROM (
        SELECT 'capture', id, NULL, captured_minor, currency, created_at, captured_at
        FROM payment WHERE status = 'captured'
        UNION ALL
        SELECT 'refund', payment_id, id, -amount_minor, currency, created_at, succeeded_at
        FROM refund WHERE status IN ('succeeded', 'returned')
        UNION ALL
        SELECT 'refund_return', payment_id, id, amount_minor, currency, created_at, succeeded_at
        FROM refund WHERE status = 'returned'
    ) AS fact (kind, payment_id, refund_id, expected_minor, currency, created_at, occurred_at)
    WHERE (
        occurred_at < (SELECT start_date::timestamp AT TIME ZONE coalesce(timezone, 'UTC') FROM books)
    ) IS NOT TRUE
"""


def find_missing_journals(tx: Tx, since: datetime) -> int:
    """Looks at what was created or imported since then, and returns how many facts disagree."""
    imports.lock(tx)
    found = tx.rows(
        f"""
        SELECT * FROM ({_COMPARED}) compared
        WHERE short_minor <> 0 AND created_at >= least(
            %(since)s,
            (SELECT min(first_day) - 1 FROM import WHERE kind = 'payments' AND imported_at >= %(since)s)
        )
        """,
        since=since,
    )
    for fact in found:
        report_missing_journal(
            tx, fact.kind, fact.payment_id, fact.refund_id, Money(fact.short_minor, fact.currency)
        )
    close_agreed(tx)
    return len(found)


def report_missing_journal(tx: Tx, kind: str, payment_id: str, refund_id: str | None, short: Money) -> None:
    payment = payments.get_payment(tx, payment_id)
    tickets.open_ticket(
        tx,
        "missing_journal",
        f"refund:{refund_id}" if refund_id else payment.subject,
        abs(short),
        gateway=payment.gateway,
        order_id=payment.order_id,
        payment_id=payment.id,
        refund_id=refund_id,
        detail={"item": kind, "short_minor": short.minor},
    )


def close_agreed(tx: Tx) -> None:
    close_where(
        tx,
        f"""t.kind = 'missing_journal' AND NOT EXISTS (
            SELECT FROM ({_COMPARED}) c
            WHERE c.payment_id = t.payment_id AND c.refund_id IS NOT DISTINCT FROM t.refund_id
              AND c.short_minor <> 0)""",
    )
