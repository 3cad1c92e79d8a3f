"""What an export shows as refunded, beyond the refunds that Trueup knows of."""

from datetime import timedelta

from app import ledger, payments
from app.db import Tx
from app.money import Money
from app.reconciliation.exports.known_payments import REFUNDS_KNOWN
from app.reconciliation.exports.receivable import post_in_bulk
from app.reconciliation.imports import Import
from app.reconciliation.staging import note_growth, scratch


def record(tx: Tx, source: Import) -> None:
    """An export does not date a refund. It posts on its payment's day, and is due from the export's end."""
    if source.last_day is None:
        return
    scratch(
        tx,
        "new_refund",
        f"""
        SELECT * FROM (
            SELECT p.id AS payment_id, p.currency, p.gateway,
                   p.captured_at AS occurred_at, %(end)s AS due_from,
                   (least(s.refunded_minor, p.captured_minor) - {REFUNDS_KNOWN})::bigint AS amount_minor,
                   'ref_' || lpad(to_hex((extract(epoch FROM p.captured_at) * 1000)::bigint), 12, '0')
                          || left(md5(gen_random_uuid()::text), 18) AS refund_id,
                   EXISTS (
                       SELECT FROM ticket t
                       WHERE t.payment_id = p.id AND t.closed_at IS NULL AND t.held_in = 'customer_refundable'
                   ) AS was_owed
            FROM (
                SELECT id, refunded_minor FROM staged_payment
                UNION ALL
                SELECT payment_id, refunded_minor FROM news WHERE applies
            ) s
            JOIN payment p USING (id)
            WHERE s.refunded_minor > 0
        ) refund
        WHERE amount_minor > 0
        """,
        end=min(tx.now, ledger.calendar(tx).start_of(source.last_day + timedelta(days=1))),
    )
    for owed in tx.rows("DELETE FROM new_refund WHERE was_owed RETURNING *"):
        amount, said_by = Money(owed.amount_minor, owed.currency), f"the shop’s export {source.name}"
        refund = payments.record_outside_refund(
            tx, owed.payment_id, amount, at=owed.occurred_at, source=said_by
        )
        tx.execute(
            """
            WITH imported AS (UPDATE refund SET origin = 'import' WHERE id = %(id)s)
            UPDATE open_item SET due_from = %(due_from)s
            WHERE payment_id = %(payment_id)s AND refund_id = %(id)s
            """,
            id=refund.id,
            payment_id=owed.payment_id,
            due_from=owed.due_from,
        )
    _insert(tx)
    post_in_bulk(tx, "new_refund", "refund", "refunds")


def _insert(tx: Tx) -> None:
    count = tx.execute(
        """
        WITH raised AS (
            UPDATE payment p SET refunded_minor = p.refunded_minor + r.amount_minor
            FROM new_refund r WHERE p.id = r.payment_id
        )
        INSERT INTO refund (id, payment_id, origin, status, amount_minor, currency, gateway, requested_by,
                            created_at, succeeded_at)
        SELECT refund_id, payment_id, 'import', 'succeeded', amount_minor, currency, gateway, %(actor)s,
               occurred_at, occurred_at
        FROM new_refund
        """,
        actor=tx.actor,
    )
    note_growth(tx, count, "refund")
