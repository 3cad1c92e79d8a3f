"""Rows that contradict the books. Each changes nothing and gets a ticket, and the rest goes in."""

from app.db import Tx
from app.reconciliation.findings import STANDS
from app.reconciliation.imports import Import

# Row `k` against payment `p`. Until a payment is captured, its amount and its charge may still change.
_CONTRADICTS = """(p.order_id <> k.order_id OR p.status = 'captured' AND k.status = 'captured' AND (
    p.currency <> k.currency OR k.amount_minor NOT IN (p.amount_minor, p.captured_minor)
    OR refs_differ(p.charge_ref, k.charge_ref) OR refs_differ(p.intent_ref, k.intent_ref)))"""

_DETAIL = """jsonb_build_object(
    'reason', 'A later export shows this payment with another amount, order or charge.',
    'export', jsonb_build_object(
        'payment_id', k.id, 'order_id', k.order_id, 'amount_minor', k.amount_minor, 'currency', k.currency,
        'gateway_ref', coalesce(k.charge_ref, k.intent_ref)))"""


def set_conflicts_aside(tx: Tx, source: Import) -> None:
    """Takes them out of `known_payment`. A conflict that a person has settled is not raised again."""
    tx.execute(
        f"""
        WITH conflict AS (
            DELETE FROM known_payment k USING payment p WHERE p.id = k.payment_id AND {_CONTRADICTS}
            RETURNING p.*, 'payment:' || p.id AS subject, {_DETAIL} AS detail,
                      CASE
                          WHEN (p.amount_minor, p.currency) = (k.amount_minor, k.currency)
                              THEN 'gateway_conflict'
                          ELSE 'amount_mismatch'
                      END AS kind
        )
        INSERT INTO ticket (kind, subject, amount_minor, currency, gateway, order_id, payment_id, import_id,
                            detail, opened_at)
        SELECT kind, subject, amount_minor, currency, gateway, order_id, id, %(id)s, detail, %(now)s
        FROM conflict c
        WHERE NOT EXISTS (
            SELECT FROM ticket raised
            WHERE (raised.subject, raised.kind, raised.detail) = (c.subject, c.kind, c.detail) AND {STANDS})
        ON CONFLICT DO NOTHING
        """,
        id=source.id,
        now=tx.now,
    )
