"""Captures and refunds that a settlement file should have shown by now."""

from datetime import timedelta

from app import ledger, preferences
from app.db import Tx
from app.reconciliation import imports
from app.reconciliation.coverage import COVERING_IMPORTS
from app.reconciliation.findings import close_where
from app.reconciliation.staging import note_growth

_SUBJECT = "coalesce('refund:' || i.refund_id, 'payment:' || i.payment_id)"
_DUE_FROM = "coalesce(i.due_from, i.occurred_at)"
_IS_ITS_ITEM = "i.payment_id = t.payment_id AND i.refund_id IS NOT DISTINCT FROM t.refund_id"


def find_overdue(tx: Tx) -> int:
    """Returns how many tickets it opened.

    The files must cover both the item and the moment by which it would have had its line, going by how
    long that gateway's other charges took. A day with no file is no evidence against a payment.
    """
    imports.lock(tx)
    delay = timedelta(days=preferences.read(tx).settlement_delay_days)
    opened = tx.execute(
        f"""
        WITH file AS (
            SELECT gateway, first_day::timestamp AT TIME ZONE %(zone)s AS since,
                   (last_day + 1)::timestamp AT TIME ZONE %(zone)s AS until, covers_until, longest_lag
            FROM {COVERING_IMPORTS} c
        ), covered AS MATERIALIZED (
            SELECT gateway,
                   range_agg(tstzrange(since, until)) * multirange(tstzrange(NULL, max(covers_until)))
                       AS span,
                   least(max(longest_lag), %(delay)s) AS lag
            FROM file GROUP BY gateway
        )
        INSERT INTO ticket (kind, subject, amount_minor, currency, gateway, order_id, payment_id, refund_id,
                            detail, opened_at)
        SELECT DISTINCT ON (subject) 'missing_settlement', {_SUBJECT} AS subject, abs(i.amount_minor),
               i.currency, c.gateway, (SELECT order_id FROM payment WHERE id = i.payment_id),
               i.payment_id, i.refund_id, jsonb_build_object('item', i.kind), %(now)s
        FROM covered c JOIN open_item i ON coalesce(i.gateway, c.gateway) = c.gateway
        WHERE i.currency = ANY(ARRAY(SELECT currency FROM account WHERE code = 'gateway_receivable'))
          AND i.occurred_at < least(upper(c.span), %(due)s) AND {_DUE_FROM} < %(due)s
          AND c.span @> tstzrange({_DUE_FROM}, {_DUE_FROM} + c.lag, '[]')
          AND (i.amount_minor < 0) = (i.kind = 'refund')
          -- Each remedy takes the item away. If an undo or a correction brings it back, ask again.
          AND NOT EXISTS (
              SELECT FROM ticket t
              WHERE t.subject = {_SUBJECT} AND t.kind = 'missing_settlement' AND t.closed_at IS NULL)
          -- Its line is there, and has a ticket of its own.
          AND NOT EXISTS (
              SELECT FROM settlement_line l
              WHERE l.payment_id = i.payment_id AND l.outcome = 'unmatched'
                AND l.type = CASE i.kind WHEN 'capture' THEN 'charge' ELSE i.kind END)
        ORDER BY subject, i.kind
        """,
        zone=ledger.calendar(tx).zone.key,
        delay=delay,
        due=tx.now - delay,
        now=tx.now,
    )
    note_growth(tx, opened, "ticket")
    return opened


def reconsider(tx: Tx) -> None:
    """After an undo, which may have taken away the file that covered an item."""
    close_where(
        tx,
        f"""t.kind = 'missing_settlement' AND NOT EXISTS (
            SELECT FROM open_item i
            JOIN {COVERING_IMPORTS} c ON c.gateway = t.gateway
              AND ({_DUE_FROM} AT TIME ZONE %(zone)s)::date BETWEEN c.first_day AND c.last_day
            WHERE {_IS_ITS_ITEM})""",
        zone=ledger.calendar(tx).zone.key,
    )


def close_settled(tx: Tx) -> None:
    close_where(
        tx, f"t.kind = 'missing_settlement' AND NOT EXISTS (SELECT FROM open_item i WHERE {_IS_ITS_ITEM})"
    )
