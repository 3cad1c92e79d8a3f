"""Refund lines with news: an unknown refund went through, a debt was paid, or money came back."""

from contextlib import suppress

from app import ledger, payments
from app.db import Tx
from app.money import Money
from app.payments import Payment, Refund
from app.payments.refund_outcomes import RefundDoesNotFit, owed_tickets
from app.reconciliation import changes
from app.reconciliation.booking.placing import place_line
from app.reconciliation.lines import Line, MatchedBy, lines_of_payment
from app.reconciliation.matching.identity import GROSS_IN, NAMES_REFUND
from app.reconciliation.matching.settling import Movement, settle

# Refund `r` has no line of this type yet.
_AWAITS_LINE = """NOT EXISTS (
    SELECT FROM settlement_line s
    WHERE s.payment_id = r.payment_id AND s.refund_id = r.id AND s.type = l.type)"""


def match_one_by_one(tx: Tx) -> None:
    """Leaves alone the lines that nothing could explain: with no refunds in the export, they are many."""
    lines = tx.all(
        Line,
        f"""
        SELECT l.* FROM waiting_line l JOIN payment p ON p.id = l.payment_id
        WHERE l.type IN ('refund', 'refund_return') AND p.status = 'captured' AND {GROSS_IN.format("p")} <> 0
          AND (p.standing IN ('duplicate', 'late') OR EXISTS (SELECT FROM refund WHERE payment_id = p.id))
        ORDER BY l.occurred_at, l.type, l.line_ref
        """,
    )
    for line in lines:
        # A refund of more than the payment has left stays in suspense.
        with suppress(RefundDoesNotFit), tx.savepoint():
            _match(tx, line, payments.lock_payment(tx, str(line.payment_id)).payment)


def _match(tx: Tx, line: Line, payment: Payment) -> None:
    if refund := find_refund(tx, line, payment):
        named = refund.id == line.stated_refund_id or (
            refund.refund_ref and refund.refund_ref == line.source_ref
        )
        settle_refund(tx, line, payment, refund, "reference" if named else "amount")
    elif line.type == "refund" and line.gross_minor < 0:
        if _is_left_of_earlier_refunds(tx, line, payment):
            place_line(tx, line.id, outcome="matched", matched_by="amount", account="refunds")
        elif owed_tickets(tx, payment):
            book_outside_refund(tx, line, payment, "amount")


def find_refund(tx: Tx, line: Line, payment: Payment) -> Refund | None:
    """The one that the line names. Else one of its amount that may have reached the gateway."""
    return tx.first(
        Refund,
        f"""
        SELECT r.* FROM settlement_line l, refund r
        WHERE l.id = %(line_id)s AND r.payment_id = %(payment_id)s AND ({NAMES_REFUND} OR (
            r.amount_minor = abs({GROSS_IN.format("r")}) AND NOT refs_differ(l.source_ref, r.refund_ref)
            AND r.status <> 'failed' AND coalesce(r.sent_at, r.succeeded_at) IS NOT NULL AND {_AWAITS_LINE}
            -- Imported amounts are used up in bulk, whatever their pieces.
            AND (r.origin <> 'import' OR l.type = 'refund_return')))
        ORDER BY {NAMES_REFUND} IS TRUE DESC, r.created_at, r.id LIMIT 1
        """,
        line_id=line.id,
        payment_id=payment.id,
    )


def settle_refund(tx: Tx, line: Line, payment: Payment, refund: Refund, matched_by: MatchedBy) -> None:
    source = f"settlement line {line.line_ref}"
    if line.type == "refund":
        if refund.status not in ("succeeded", "returned"):
            ref = _own_ref(tx, line, payment)
            refund = payments.record_refund_success(
                tx, refund.id, at=line.occurred_at, source=source, refund_ref=ref
            )
        movement = Movement(
            "refund", payment, -refund.amount, refund.succeeded_at or line.occurred_at, refund.id
        )
    else:
        if refund.status != "returned" and refund.origin != "trueup":
            changes.remember_for_line(tx, line, payment)
        payments.record_refund_return(tx, refund.id, at=line.occurred_at, source=source)
        movement = Movement("refund_return", payment, refund.amount, line.occurred_at, refund.id)
    settle(tx, line, movement, matched_by)


def book_outside_refund(tx: Tx, line: Line, payment: Payment, matched_by: MatchedBy) -> None:
    """The line must state its amount in the payment's currency."""
    amount = -(line.gross_in(payment.currency) or line.gross)
    if amount.minor > payments.refundable(tx, payment).minor:
        payments.withdraw_queued_refunds(tx, payment.id, "The payment was refunded outside Trueup.")
    changes.remember_for_line(tx, line, payment)
    refund = payments.record_outside_refund(
        tx,
        payment.id,
        amount,
        at=line.occurred_at,
        source=f"settlement line {line.line_ref}",
        refund_ref=_own_ref(tx, line, payment),
    )
    settle_refund(tx, line, payment, refund, matched_by)


def _own_ref(tx: Tx, line: Line, payment: Payment) -> str | None:
    """Some formats give the refund's reference and its charge's in one column."""
    charges: list[Payment | Line] = [
        payment,
        line,
        *(other for other in lines_of_payment(tx, payment.id) if other.type == "charge"),
    ]
    is_charges = any(line.source_ref in (charge.charge_ref, charge.intent_ref) for charge in charges)
    return None if is_charges else line.source_ref


def _is_left_of_earlier_refunds(tx: Tx, line: Line, payment: Payment) -> bool:
    """An export's refunded amount has no date, so on a payment from before the books' start it posts nothing.

    A line from after the start shows that this much of it is an expense of these books after all.
    """
    calendar = ledger.calendar(tx)
    unposted = sum(
        refund.amount_minor
        for refund in payments.refunds_of_payment(tx, payment.id)
        if refund.origin == "import" and calendar.is_before_start(refund.created_at)
    )
    drawn = [other for other in lines_of_payment(tx, payment.id) if other.account == "refunds"]
    nothing = Money(0, payment.currency)
    return unposted + sum((each.gross_in(payment.currency) or nothing).minor for each in [line, *drawn]) >= 0
