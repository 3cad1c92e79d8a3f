"""What an export adds to payments that Trueup has already. A status only ever moves forward."""

from contextlib import suppress

from app import payments
from app.db import Tx
from app.payments.captures import NothingToKeep, RefundUnderWay
from app.reconciliation import changes
from app.reconciliation.exports.conflicts import set_conflicts_aside
from app.reconciliation.exports.recognition import recognise
from app.reconciliation.exports.staged_payments import FURTHEST_FIRST
from app.reconciliation.imports import Import
from app.reconciliation.staging import index, scratch

# What is refunded of payment `p`, or on its way. A refund that came back is still in the shop's total.
REFUNDS_KNOWN = (
    "(SELECT coalesce(sum(amount_minor), 0) FROM refund WHERE payment_id = p.id AND status <> 'failed')"
)

_IS_FREE = """(NOT EXISTS (SELECT FROM payment WHERE id = {0})
    AND NOT EXISTS (SELECT FROM payment_alias WHERE alias = {0}))"""

_ANOTHER_PAID = """EXISTS (
    SELECT FROM payment paid
    WHERE paid.order_id = p.order_id AND paid.standing IN ('sale', 'kept')
      AND (paid.captured_minor, paid.currency) = (p.captured_minor, p.currency)
      AND paid.refunded_minor < paid.captured_minor)"""


def merge(tx: Tx, source: Import) -> int:
    """Moves their rows from `staged_payment` to `known_payment`, and returns how many payments have news.

    Captures and refunds are left for later steps, which post them together with the new payments'.
    """
    recognise(tx, source)
    scratch(
        tx,
        "known_payment",
        """
        WITH known AS (
            DELETE FROM staged_payment s USING recognised r
            WHERE r.row_number = s.row_number
            RETURNING s.*, r.payment_id
        )
        SELECT * FROM known
        """,
    )
    _note_overlaps(tx, source)
    set_conflicts_aside(tx, source)
    updated = _find_news(tx)
    index(tx, "news", "payment_id")
    # Locked before they are remembered, so that a refund cannot come between.
    tx.execute(
        """
        SELECT count(*) FROM (
            SELECT FROM payment WHERE id IN (SELECT payment_id FROM news WHERE applies)
            ORDER BY id FOR NO KEY UPDATE
        ) locked
        """
    )
    changes.remember(tx, source.id, "SELECT payment_id FROM news WHERE applies")
    _move_forward(tx, source)
    return updated


def _note_overlaps(tx: Tx, source: Import) -> None:
    tx.execute(
        """
        INSERT INTO import_overlap
        SELECT %(id)s, p.import_id, count(*) FROM known_payment k JOIN payment p ON p.id = k.payment_id
        WHERE p.import_id IS NOT NULL GROUP BY p.import_id
        """,
        id=source.id,
    )


def _find_news(tx: Tx) -> int:
    """A payment taken here only gains an alias: what Trueup saw outranks what the shop says."""
    return scratch(
        tx,
        "news",
        f"""
        SELECT DISTINCT ON (p.id) s.*, p.origin <> 'api' AS applies
        FROM known_payment s JOIN payment p ON p.id = s.payment_id
        WHERE s.id <> p.id AND {_IS_FREE.format("s.id")}
           OR p.origin = 'settlement'
           OR p.origin = 'import' AND (
               s.status <> p.status AND payment_may_move(p.status, s.status)
               OR s.status = 'captured' AND p.standing IN ('late', 'duplicate') AND NOT {_ANOTHER_PAID}
               OR s.refunded_minor > p.refunded_minor AND s.refunded_minor > {REFUNDS_KNOWN}
               OR p.charge_ref IS NULL AND s.charge_ref IS NOT NULL
               OR p.intent_ref IS NULL AND s.intent_ref IS NOT NULL)
        ORDER BY p.id, {FURTHEST_FIRST}
        """,
    )


def _move_forward(tx: Tx, source: Import) -> None:
    """Until it is captured, a payment takes the export's amount and charge: a retry may have changed both."""
    tx.execute(
        """
        UPDATE payment p
        SET origin = 'import',
            gateway = coalesce(p.gateway, %(gateway)s),
            order_id = coalesce(p.order_id, n.order_id),
            customer = coalesce(p.customer, n.customer),
            card_last4 = coalesce(p.card_last4, n.card_last4),
            status = CASE
                WHEN n.status <> 'captured' AND payment_may_move(p.status, n.status) THEN n.status
                ELSE p.status
            END,
            amount_minor = CASE p.status WHEN 'captured' THEN p.amount_minor ELSE n.amount_minor END,
            currency = CASE p.status WHEN 'captured' THEN p.currency ELSE n.currency END,
            charge_ref = CASE p.status
                WHEN 'captured' THEN coalesce(p.charge_ref, n.charge_ref)
                ELSE coalesce(n.charge_ref, p.charge_ref)
            END,
            intent_ref = coalesce(
                p.intent_ref,
                (SELECT n.intent_ref WHERE NOT EXISTS (SELECT FROM payment WHERE intent_ref = n.intent_ref))
            )
        FROM news n WHERE p.id = n.payment_id AND n.applies
        """,
        gateway=source.gateway,
    )


def add_aliases(tx: Tx) -> None:
    tx.execute(
        f"""
        INSERT INTO payment_alias
        SELECT * FROM (
            SELECT id AS alias, payment_id FROM known_payment WHERE id <> payment_id
            UNION ALL
            SELECT m.alias, coalesce(k.payment_id, m.kept_id)
            FROM merged_id m LEFT JOIN known_payment k ON k.id = m.kept_id
        ) named
        WHERE {_IS_FREE.format("named.alias")} AND EXISTS (SELECT FROM payment WHERE id = named.payment_id)
        """
    )


def keep_captures_that_the_shop_reports(tx: Tx) -> None:
    """A line showed the money first, and the shop has caught up. It is the sale, unless another is."""
    reported = """
        SELECT p.id FROM news n JOIN payment p ON p.id = n.payment_id
        WHERE n.applies AND n.status = 'captured' AND p.standing IN ('late', 'duplicate')
        ORDER BY p.captured_at, p.id
    """
    for payment_id in tx.column(reported):
        if not tx.value(f"SELECT {_ANOTHER_PAID} FROM payment p WHERE id = %(id)s", id=payment_id):
            with suppress(NothingToKeep, RefundUnderWay):
                payments.keep_capture(tx, payment_id, known_to_shop=True)
