"""Correcting a payment that an export or a line got wrong."""

from app import audit, payments
from app.db import Tx
from app.money import Money
from app.payments import Capture, Payment, Refund
from app.reconciliation import missing_settlements
from app.reconciliation.booking.placing import restating
from app.reconciliation.corrections.dependants import revert_baseless_duplicates
from app.reconciliation.corrections.reverting import revert
from app.reconciliation.rematching import apply_rules
from app.refusals import Conflict, Invalid


class NotAnImportedPayment(Conflict):
    pass


class AmountNotPositive(Invalid):
    pass


def correct_payment(tx: Tx, payment_id: str, *, amount: Money, captured: bool, reason: str) -> None:
    """Reverses all that was posted for it, posts it as it should have been, and matches its lines again."""
    reason = audit.require_reason(reason)
    if amount.minor <= 0:
        raise AmountNotPositive("A payment's amount is more than zero.")
    with restating(tx):
        wrong = payments.lock_payment(tx, payments.get_payment(tx, payment_id).id).payment
        if wrong.origin == "api":
            raise NotAnImportedPayment(
                f"Payment {wrong.id} was taken by Trueup. Only the gateway can change it."
            )
        refunds = payments.refunds_of_payment(tx, wrong.id)
        memo = f"Payment {wrong.id} was corrected"
        _strip(tx, wrong, amount, "pending" if captured else "failed", memo)
        if captured:
            _capture(tx, wrong, amount, refunds)
        revert_baseless_duplicates(tx, memo)
        apply_rules(tx)
    missing_settlements.close_settled(tx)
    audit.record(
        tx,
        "payment.corrected",
        wrong.subject,
        reason=reason,
        before={"amount": wrong.amount, "status": wrong.status},
        after={"amount": amount, "captured": captured},
    )


def _strip(tx: Tx, payment: Payment, amount: Money, status: str, memo: str) -> None:
    revert(
        tx,
        """
        SELECT id AS payment_id, '{}'::jsonb AS refunds, 0 AS last_journal_id,
               ARRAY(SELECT alias FROM payment_alias WHERE payment_id = p.id)::text[] AS aliases,
               to_jsonb(p) || jsonb_build_object(
                   'status', %(status)s::text,
                   'amount_minor', %(minor)s::bigint, 'currency', %(currency)s::text,
                   'standing', NULL, 'captured_at', NULL, 'captured_minor', 0, 'refunded_minor', 0
               ) AS payment
        FROM payment p WHERE id = %(id)s
        """,
        memo,
        id=payment.id,
        status=status,
        minor=amount.minor,
        currency=amount.currency,
    )
    # No undo can go back past a correction, since the journals that it would return to are reversed.
    tx.execute("DELETE FROM payment_change WHERE payment_id = %(id)s", id=payment.id)


def _capture(tx: Tx, wrong: Payment, amount: Money, refunds: list[Refund]) -> None:
    """Its refunds are booked again as they were. A line that returned one does so again by itself."""
    at, source = wrong.captured_at or wrong.created_at, f"a correction by {tx.actor}"
    payments.record_capture(tx, wrong.id, Capture(amount, at, source, known_to_shop=True))
    for refund in refunds:
        if refund.succeeded_at:
            again = payments.record_outside_refund(
                tx,
                wrong.id,
                refund.amount,
                at=refund.succeeded_at,
                source=source,
                refund_ref=refund.refund_ref,
            )
            tx.execute(
                "UPDATE refund SET origin = %(origin)s WHERE id = %(id)s", origin=refund.origin, id=again.id
            )
