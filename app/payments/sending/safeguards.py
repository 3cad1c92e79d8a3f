"""What must be true, here and at the gateway, before money goes back to a customer a second way."""

from collections.abc import Callable, Sequence
from functools import partial

from app import gateways
from app.gateways import Answered, Charge, Refused
from app.payments.disputes import disputes_of_payment
from app.payments.reading import callable_ref, payments_of_order, refunds_of_payment
from app.payments.records import Payment, Refund
from app.payments.refund_outcomes import owed_tickets, record_refund_failure
from app.payments.sending.turns import Next, Step, Turn

Send = Callable[[Turn], Next]


def withdraw(turn: Turn, reason: str) -> Next:
    """Fails a refund that was never sent. The reason goes on the payment's tickets."""
    record_refund_failure(turn.tx, str(turn.operation.refund_id), f"Not sent. {reason}")
    return None


def unexpected_refund(
    known: Sequence[Refund], current: Sequence[Refund], listed: Sequence[gateways.Refund]
) -> str | None:
    """Whether the gateway has refunded more than was `known` before it was asked."""
    written_off = {refund.id for refund in known if refund.status == "failed"}
    ours = {refund.id for refund in current if refund.origin == "trueup"} - written_off
    outside = [refund for refund in known if refund.origin != "trueup"]
    expected = sum(refund.amount_minor for refund in outside if refund.status in ("pending", "succeeded"))
    others = [
        found for found in listed if found.status != "failed" and found.metadata.get("refund_id") not in ours
    ]
    if sum(found.amount.minor for found in others) > expected:
        return f"The gateway shows a refund that was not known here: {others[0].ref}."
    return None


def confirm_duplicate(turn: Turn, send: Send) -> Next:
    """Sends only if there are two distinct charges, and neither is refunded, being refunded or disputed."""
    duplicate = turn.payment
    others = [
        other for other in payments_of_order(turn.tx, str(duplicate.order_id)) if other.id != duplicate.id
    ]
    paid = [other for other in others if other.status == "captured" and other.standing != "duplicate"]
    sale = min(
        paid, key=lambda other: (not other.holds_money, other.captured != duplicate.captured), default=None
    )
    if sale is None:
        return withdraw(turn, "No other payment has paid this order.")
    if reason := _objection_here(turn, sale):
        return withdraw(turn, reason)
    return _get_charge(turn, duplicate, partial(_with_duplicate_charge, sale, send))


def _objection_here(turn: Turn, sale: Payment) -> str | None:
    tx, duplicate = turn.tx, turn.payment
    if any(refund.status not in ("failed", "returned") for refund in refunds_of_payment(tx, sale.id)):
        return f"Payment {sale.id}, which paid the order, is refunded or being refunded."
    for payment in (duplicate, sale):
        if any(dispute.status not in ("won", "closed") for dispute in disputes_of_payment(tx, payment.id)):
            return f"Payment {payment.id} is disputed."
    owing = owed_tickets(tx, duplicate)
    if owing and sum(ticket.held_minor for ticket in owing) < turn.operation.amount_minor:
        return "Part of the duplicate has been given back already."
    if callable_ref(tx, sale) is None:
        return f"Payment {sale.id}, which paid the order, has no Stripe reference to check it by."
    return None


def _get_charge(turn: Turn, payment: Payment, then: Callable[[Turn, Charge], Next]) -> Step:
    call = partial(turn.runtime.gateway.get_charge, str(callable_ref(turn.tx, payment)))
    return turn.ask(call, partial(_after_charge, payment, then))


def _after_charge(
    payment: Payment,
    then: Callable[[Turn, Charge], Next],
    turn: Turn,
    outcome: Answered[Charge | None] | Refused,
) -> Next:
    charge = outcome.value if isinstance(outcome, Answered) else None
    if charge is None or not charge.captured:
        return withdraw(turn, f"The gateway shows no captured charge for payment {payment.id}.")
    # The flag stays up after a dispute is won, so it counts only for one that is not known here.
    if charge.disputed and not disputes_of_payment(turn.tx, payment.id):
        return withdraw(turn, f"The gateway shows {charge.ref} as disputed.")
    return then(turn, charge)


def _with_duplicate_charge(sale: Payment, send: Send, turn: Turn, duplicate: Charge) -> Step:
    return _get_charge(turn, sale, partial(_with_both_charges, sale, send, duplicate))


def _with_both_charges(sale: Payment, send: Send, duplicate: Charge, turn: Turn, paid: Charge) -> Next:
    if paid.ref == duplicate.ref:
        return withdraw(turn, f"Both payments are the one charge {paid.ref}.")
    if paid.refunded:
        return withdraw(
            turn, f"The gateway shows {paid.refunded} refunded of {paid.ref}, which paid the order."
        )
    # Asked again under the order's lock, since the calls took time.
    reason = _objection_here(turn, sale)
    return withdraw(turn, reason) if reason else send(turn)
