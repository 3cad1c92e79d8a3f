"""Taking lines off their payments, and putting back what they had settled."""

from app import payments
from app.db import Tx
from app.money import Money
from app.reconciliation.booking.line_tickets import HOLDS_GROSS
from app.reconciliation.booking.placing import place
from app.reconciliation.booking.reversing import reverse_all
from app.reconciliation.findings import close_where
from app.reconciliation.matching.disputes import TYPES as DISPUTE_TYPES
from app.reconciliation.matching.disputes import hold_for_customer
from app.reconciliation.staging import index, note_growth, scratch

_UNMATCHED = "Its line was unmatched"


def release(tx: Tx, lines: str, /, **params: object) -> None:
    """Puts the lines back in suspense. The statement gives whole rows, and may be one that deletes them."""
    scratch(tx, "released", f"WITH chosen AS ({lines}) SELECT * FROM chosen", **params)
    index(tx, "released", "id")
    _add_dependent_lines(tx)
    _restore_open_items(tx)
    _undo_remedies(tx)
    place(
        tx,
        """
        SELECT id, 'unmatched' AS outcome, NULL AS matched_by, NULL AS payment_id, NULL AS refund_id,
               false AS adds_charge, false AS adds_intent, 'suspense' AS account,
               currency AS placed_currency, gross_minor AS placed_minor, 0 AS rest_minor,
               NULL::bigint AS fx_gain_minor
        FROM released WHERE outcome <> 'booked'
        """,
    )
    _forget_disputes(tx)
    _restore_what_is_owed(tx)


def _add_dependent_lines(tx: Tx) -> None:
    """These were placed in the light of a released line, so the rules must look at them again."""
    tx.execute(
        """
        INSERT INTO released
        SELECT * FROM settlement_line l
        WHERE NOT EXISTS (SELECT FROM released WHERE id = l.id) AND l.id IN (
            SELECT other.id FROM released r JOIN settlement_line other USING (payment_id)
            WHERE r.outcome IN ('matched', 'differs', 'opening') AND (
                other.outcome = 'duplicate' AND other.type = r.type
                OR other.outcome = 'matched' AND (
                    ARRAY[r.type, other.type]::text[] <@ '{charge, partial_capture_reversal}'
                    OR ARRAY[r.type, other.type]::text[] <@ %(dispute_types)s)))
        """,
        dispute_types=list(DISPUTE_TYPES),
    )


def _restore_open_items(tx: Tx) -> None:
    restored = tx.execute(
        """
        MERGE INTO open_item i
        USING (
            SELECT l.payment_id, l.refund_id,
                   CASE WHEN l.refund_id IS NULL THEN 'capture' ELSE l.type END AS kind,
                   sum(l.placed_minor) AS amount_minor, p.currency, p.gateway,
                   coalesce(min(r.succeeded_at), min(p.captured_at)) AS occurred_at
            FROM released l
            JOIN payment p ON p.id = l.payment_id
            LEFT JOIN refund r ON r.id = l.refund_id
            WHERE l.account = 'gateway_receivable'
            GROUP BY 1, 2, 3, p.currency, p.gateway
        ) back
        ON i.payment_id = back.payment_id AND i.kind = back.kind
          AND i.refund_id IS NOT DISTINCT FROM back.refund_id
        WHEN MATCHED AND i.amount_minor = -back.amount_minor THEN DELETE
        WHEN MATCHED THEN UPDATE SET amount_minor = i.amount_minor + back.amount_minor
        WHEN NOT MATCHED THEN
            INSERT (payment_id, refund_id, kind, amount_minor, currency, gateway, occurred_at)
            VALUES (payment_id, refund_id, kind, amount_minor, currency, gateway, occurred_at)
        """
    )
    note_growth(tx, restored, "open_item")


def _undo_remedies(tx: Tx) -> None:
    """All of each line's gross is about to be in suspense again, under a new ticket."""
    theirs = f"""{HOLDS_GROSS}
        AND t.line_id IN (SELECT id FROM released WHERE outcome IN ('differs', 'explained'))"""
    reverse_all(
        tx, f"SELECT j.id FROM journal j JOIN ticket t ON t.id = j.ticket_id WHERE {theirs}", _UNMATCHED
    )
    close_where(tx, theirs, _UNMATCHED)


def _forget_disputes(tx: Tx) -> None:
    """Those of a payment taken here stay, since the gateway itself reports them."""
    disputed = """
        SELECT p.id FROM released l JOIN payment p ON p.id = l.payment_id
        WHERE l.type = ANY(%(types)s) AND l.outcome = 'matched' AND p.origin <> 'api'
    """
    types = list(DISPUTE_TYPES)
    tx.execute(f"DELETE FROM dispute WHERE payment_id IN ({disputed})", types=types)
    close_where(
        tx,
        f"t.kind = 'dispute' AND t.held_in IS NULL AND t.payment_id IN ({disputed})",
        _UNMATCHED,
        types=types,
    )


def _restore_what_is_owed(tx: Tx) -> None:
    """A payment's dispute lines are released together, and a win never gives back more than they took."""
    moved = tx.rows(
        """
        SELECT payment_id, -sum(placed_minor)::bigint AS owed_minor FROM released
        WHERE account = 'customer_refundable' GROUP BY payment_id HAVING sum(placed_minor) <> 0
        """
    )
    for payment_id, owed_minor in moved:
        payment = payments.lock_payment(tx, payment_id).payment
        hold_for_customer(tx, payment, Money(owed_minor, payment.currency))
