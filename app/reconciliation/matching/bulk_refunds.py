"""Refund lines whose refunds are booked and unsettled."""

from app.db import Tx
from app.reconciliation.booking.placing import place
from app.reconciliation.matching.identity import GROSS_IN, NAMES_REFUND

_GROSS = GROSS_IN.format("i")
_OPEN_REFUNDS = "open_item i JOIN refund r ON r.id = i.refund_id"


def match(tx: Tx) -> None:
    _clear(tx, "reference", NAMES_REFUND)
    _clear(
        tx,
        "amount",
        f"""i.amount_minor = {_GROSS} AND NOT refs_differ(l.source_ref, r.refund_ref)
            AND NOT EXISTS (SELECT FROM refund r WHERE {NAMES_REFUND})""",
    )
    _pool_imported_amounts(tx)
    _use_up_imported_amounts(tx)


def _clear(tx: Tx, matched_by: str, condition: str) -> None:
    place(
        tx,
        f"""
        WITH claim AS MATERIALIZED (
            SELECT l.id, l.type, found.*
            FROM waiting_line l, LATERAL (
                SELECT i.payment_id, i.refund_id, {_GROSS} AS gross_minor
                FROM {_OPEN_REFUNDS}
                WHERE i.payment_id = l.payment_id AND i.kind = l.type AND {_GROSS} IS NOT NULL
                  AND (i.amount_minor < 0) = (i.kind = 'refund') AND {condition}
                ORDER BY i.occurred_at, i.refund_id LIMIT 1
            ) found
            WHERE l.type IN ('refund', 'refund_return')
        ), cleared AS (
            DELETE FROM open_item i USING claim c
            WHERE i.payment_id = c.payment_id AND i.refund_id = c.refund_id AND i.kind = c.type
            RETURNING c.id, i.refund_id, i.currency, i.amount_minor, i.occurred_at, c.gross_minor
        )
        {_verdicts("cleared")}
        """,
        matched_by=matched_by,
    )


def _verdicts(source: str) -> str:
    return f"""
        SELECT id, refund_id, CASE amount_minor WHEN gross_minor THEN 'matched' ELSE 'differs' END AS outcome,
               %(matched_by)s::text AS matched_by, 'gateway_receivable' AS account,
               currency AS placed_currency, amount_minor AS placed_minor,
               gross_minor - amount_minor AS rest_minor, occurred_at AS open_since
        FROM {source}
    """


def _pool_imported_amounts(tx: Tx) -> None:
    """An export tells how much of a payment was refunded, not in what pieces. So its items become one."""
    tx.execute(
        f"""
        WITH pool AS (
            SELECT i.payment_id, min(i.refund_id) AS refund_id, sum(i.amount_minor) AS amount_minor
            FROM {_OPEN_REFUNDS}
            WHERE i.kind = 'refund' AND r.origin = 'import'
              AND i.payment_id IN (SELECT payment_id FROM waiting_line WHERE type = 'refund')
            GROUP BY i.payment_id HAVING count(*) > 1
        ), emptied AS (
            DELETE FROM open_item i USING pool, refund r
            WHERE i.payment_id = pool.payment_id AND i.refund_id > pool.refund_id AND i.kind = 'refund'
              AND r.id = i.refund_id AND r.origin = 'import'
        )
        UPDATE open_item i SET amount_minor = pool.amount_minor FROM pool
        WHERE i.payment_id = pool.payment_id AND i.refund_id = pool.refund_id AND i.kind = 'refund'
        """
    )


def _use_up_imported_amounts(tx: Tx) -> None:
    """Lines draw on the amount in turn. The one that exhausts it leaves its excess in suspense."""
    place(
        tx,
        f"""
        WITH turn AS (
            SELECT l.id, i.payment_id, i.refund_id, i.currency, i.occurred_at, {_GROSS} AS gross_minor,
                   i.amount_minor - sum({_GROSS}) OVER earlier + {_GROSS} AS left_minor
            FROM waiting_line l JOIN ({_OPEN_REFUNDS}) ON i.payment_id = l.payment_id
            WHERE l.type = 'refund' AND i.kind = 'refund' AND r.origin = 'import' AND {_GROSS} < 0
              AND NOT EXISTS (SELECT FROM refund r WHERE {NAMES_REFUND})
              -- One of Trueup's own refunds that is still unknown has the better claim.
              AND NOT EXISTS (
                  SELECT FROM refund r
                  WHERE r.payment_id = l.payment_id AND r.sent_at IS NOT NULL
                    AND r.status IN ('pending', 'unknown') AND r.amount_minor = -{_GROSS})
            WINDOW earlier AS (PARTITION BY i.payment_id ORDER BY l.occurred_at, l.id)
        ), drawn AS (
            SELECT *, greatest(gross_minor, left_minor)::bigint AS amount_minor FROM turn WHERE left_minor < 0
        ), remainder AS (
            SELECT payment_id, refund_id, max(left_minor - amount_minor) AS minor FROM drawn GROUP BY 1, 2
        ), exhausted AS (
            DELETE FROM open_item i USING remainder r
            WHERE (i.payment_id, i.refund_id, i.kind) = (r.payment_id, r.refund_id, 'refund') AND r.minor = 0
        ), lowered AS (
            UPDATE open_item i SET amount_minor = r.minor FROM remainder r
            WHERE (i.payment_id, i.refund_id, i.kind) = (r.payment_id, r.refund_id, 'refund') AND r.minor < 0
        )
        {_verdicts("drawn")}
        """,
        matched_by="amount",
    )
