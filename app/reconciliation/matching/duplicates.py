"""Captures that turn out, on later evidence, to be an order's second."""

from dataclasses import replace

from app import ledger, payments
from app.db import Tx
from app.payments import Payment
from app.payments.transitions import change_payment, open_ticket
from app.reconciliation import changes
from app.reconciliation.lines import get_line


def confirm_suspected(tx: Tx) -> None:
    """An export showed two captures, and now two lines show two charges."""
    proven = tx.rows(
        """
        SELECT s.payment_id, s.repeats_id, greatest(own.id, other.id) AS line_id
        FROM suspected_duplicate s
        JOIN payment p ON p.id = s.payment_id AND p.standing = 'sale'
        JOIN payment first ON first.id = s.repeats_id AND first.refunded_minor < first.captured_minor
        JOIN charge_line own ON own.payment_id = p.id AND own.outcome <> 'opening'
        JOIN charge_line other ON other.payment_id = first.id
        WHERE NOT EXISTS (SELECT FROM dispute WHERE payment_id = p.id)
        """
    )
    for found in proven:
        payment = payments.lock_payment(tx, found.payment_id).payment
        changes.remember_for_line(tx, get_line(tx, found.line_id), payment)
        _owe(tx, payment, paid_by=found.repeats_id)


def _owe(tx: Tx, payment: Payment, *, paid_by: str) -> None:
    """What was refunded of it was never ours either, so it was no expense."""
    owed = payment.captured - payment.refunded
    ledger.post(
        tx,
        f"duplicate:{payment.id}",
        "duplicate",
        [
            ledger.debit("sales", payment.captured),
            ledger.credit("refunds", payment.refunded),
            ledger.credit("customer_refundable", owed),
        ],
        occurred_at=payment.captured_at,
        gateway=payment.gateway,
        payment_id=payment.id,
    )
    change_payment(
        tx, replace(payment, standing="duplicate"), f"A duplicate: payment {paid_by} paid the order"
    )
    if owed:
        detail = {"paid_by": paid_by}
        open_ticket(tx, "duplicate_charge", payment, owed, held_in="customer_refundable", detail=detail)


def regrade_late_captures(tx: Tx) -> None:
    """An export has brought the payment that did pay the order."""
    paid_since = tx.rows(
        """
        SELECT DISTINCT ON (t.payment_id) t.payment_id, paid.id AS paid_by
        FROM ticket t JOIN payment paid ON paid.order_id = t.order_id AND paid.id <> t.payment_id
        WHERE t.kind = 'late_capture' AND t.closed_at IS NULL
          AND paid.standing IN ('sale', 'kept') AND paid.refunded_minor < paid.captured_minor
        ORDER BY t.payment_id, paid.captured_at
        """
    )
    for late in paid_since:
        payments.mark_duplicate(tx, late.payment_id, paid_by=late.paid_by)
