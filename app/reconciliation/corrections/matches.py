"""A person's word on whose a line is."""

from app import audit, payments
from app.db import Tx
from app.payments import Payment
from app.reconciliation import missing_settlements
from app.reconciliation.booking.placing import place_line, restating
from app.reconciliation.corrections.dependants import revert_baseless_duplicates, revert_changes
from app.reconciliation.lines import Line, get_line
from app.reconciliation.matching import bulk_refunds, charges, disputes, refunds
from app.reconciliation.matching.releasing import release
from app.reconciliation.rematching import apply_rules, apply_rules_after
from app.refusals import Conflict


class LineIsNotMatched(Conflict):
    pass


class LineIsNotWaiting(Conflict):
    pass


class LineDoesNotFit(Conflict):
    pass


def unmatch_line(tx: Tx, line_id: int, reason: str) -> None:
    """Undoes what it changed and what a remedy moved. Only a person can match it again."""
    reason = audit.require_reason(reason)
    memo = f"Line {line_id} was unmatched"
    with restating(tx):
        line = get_line(tx, line_id)
        if line.outcome in ("booked", "unmatched"):
            raise LineIsNotMatched(f"Line {line.line_ref} is not matched to anything.")
        release(tx, "SELECT * FROM settlement_line WHERE id = %(id)s", id=line_id)
        revert_changes(
            tx,
            "c.line_id = %(id)s AND c.import_id = %(import_id)s",
            memo,
            id=line_id,
            import_id=line.import_id,
        )
        revert_baseless_duplicates(tx, memo)
        place_line(tx, line_id, matched_by="person")
        apply_rules(tx)
    audit.record(tx, "line.unmatched", f"line:{line_id}", reason=reason, payment_id=line.payment_id)


def link_line(tx: Tx, line_id: int, payment_id: str, reason: str) -> None:
    """A refund line that none of the payment's refunds explains is booked as one made outside Trueup."""
    reason = audit.require_reason(reason)
    with restating(tx):
        line = _waiting(tx, line_id)
        payment = payments.lock_payment(tx, payments.get_payment(tx, payment_id).id).payment
        _link(tx, line, payment)
        apply_rules_after(tx, line_id)
    missing_settlements.close_settled(tx)
    audit.record(tx, "line.linked", f"line:{line_id}", reason=reason, payment_id=payment.id)


def book_line(tx: Tx, line_id: int, reason: str) -> None:
    """Takes the line's word. A payment made in this way is adopted by a later export."""
    reason = audit.require_reason(reason)
    with restating(tx):
        line = _waiting(tx, line_id)
        payment_id = line.payment_id or _new_payment(tx, line)
        _link(tx, line, payments.lock_payment(tx, payment_id).payment)
        apply_rules_after(tx, line_id)
    missing_settlements.close_settled(tx)
    audit.record(tx, "line.booked", f"line:{line_id}", reason=reason, payment_id=payment_id)


def _waiting(tx: Tx, line_id: int) -> Line:
    line = get_line(tx, line_id)
    if line.outcome not in ("unmatched", "duplicate"):
        raise LineIsNotWaiting(f"Line {line.line_ref} is no longer in suspense. Unmatch it first.")
    return line


def _new_payment(tx: Tx, line: Line) -> str:
    if line.type != "charge" or line.customer_amount.minor <= 0:
        raise LineDoesNotFit(f"The payment of line {line.line_ref} is not known. Link the line to one.")
    if known := payments.find_payment(tx, line.gateway, line.charge_ref, line.intent_ref):
        raise LineDoesNotFit(f"Payment {known.id} has this line's reference. Link the line to it.")
    return charges.create_payment(tx, line, line.order_id, "pending")


def _link(tx: Tx, line: Line, payment: Payment) -> None:
    if payment.gateway not in (None, line.gateway):
        raise LineDoesNotFit(f"Payment {payment.id} went through {payment.gateway}, not {line.gateway}.")
    if line.type == "charge":
        charges.settle_charge(tx, line, payment.id, "person")
    elif payment.status != "captured":
        raise LineDoesNotFit(
            f"Payment {payment.id} was never captured, so nothing can be taken back from it."
        )
    elif line.type in disputes.TYPES:
        disputes.settle_dispute(tx, line, payment, "person")
    elif refund := line.type.startswith("refund") and refunds.find_refund(tx, line, payment):
        refunds.settle_refund(tx, line, payment, refund, "person")
    elif line.type == "refund" and line.gross_minor < 0 and line.gross_in(payment.currency):
        _link_refund(tx, line, payment)
    else:
        raise LineDoesNotFit(f"Nothing of payment {payment.id} fits line {line.line_ref}.")
    if get_line(tx, line.id).outcome == "duplicate":
        raise LineDoesNotFit(f"Another line has settled that part of payment {payment.id} already.")


def _link_refund(tx: Tx, line: Line, payment: Payment) -> None:
    """What the export showed as refunded is used up first, so that one refund is not booked twice."""
    place_line(tx, line.id, outcome="unmatched", matched_by=None, payment_id=payment.id)
    bulk_refunds.match(tx)
    if get_line(tx, line.id).outcome == "unmatched":
        refunds.book_outside_refund(tx, line, payment, "person")
    else:
        place_line(tx, line.id, matched_by="person")
