"""What an intent, a hosted page or a charge says of its payment. The caller holds the order's lock."""

from dataclasses import replace
from datetime import datetime
from typing import Literal

from app.db import Tx
from app.gateways import Charge, Decline, Intent, Session
from app.payments.captures import Capture, capture_locked
from app.payments.operations import end_operation, find_operation, open_operation
from app.payments.reading import Locked
from app.payments.records import UNDECIDED, Payment, Status
from app.payments.transitions import change_payment, report_conflict

_WAITING: dict[str, tuple[Status, str]] = {
    "requires_action": ("requires_action", "Waiting for the customer"),
    "processing": ("processing", "The gateway is processing it"),
    "authorized": ("authorized", "Authorized: held, not taken"),
}


def contradiction(payment: Payment, found: Intent | Session) -> str | None:
    """Why this cannot be true of the payment, however old it is."""
    if found.amount != payment.amount:
        return f"The gateway has {found.amount} for {found.ref}, and the payment is for {payment.amount}."
    if isinstance(found, Session):
        return None
    if _is_stray(payment, found):
        return f"{found.ref} is a second charge for this payment." if found.status == "captured" else None
    if payment.status != "captured":
        return None
    if found.status == "canceled" or (found.status == "captured" and found.captured != payment.captured):
        return f"The gateway shows {found.captured} captured for {found.ref}, not {payment.captured}."
    return None


def apply_intent(tx: Tx, order: Locked, intent: Intent, *, seen_at: datetime) -> Payment:
    payment = order.payment
    if reason := contradiction(payment, intent):
        report_conflict(tx, payment, intent.amount, reason)
        return payment
    if _is_stray(payment, intent):
        return payment
    if intent.status == "captured":
        return capture_locked(tx, order, _capture_of(payment, intent, seen_at))
    if payment.status not in UNDECIDED:
        if intent.status == "canceled":
            end_operation(tx, payment.id, None, "The gateway canceled it")
        return payment
    payment = replace(payment, intent_ref=intent.ref)
    if intent.status == "canceled":
        return _canceled(tx, payment, intent)
    if intent.status == "declined" and payment.status != "authorized":
        return decline(tx, payment, intent.decline or Decline("declined", "The payment was declined."))
    if intent.status in _WAITING and _is_ahead(_WAITING[intent.status][0], payment):
        return _wait(tx, _with_card(payment, intent), *_WAITING[intent.status])
    return payment if payment == order.payment else change_payment(tx, payment, None)


def apply_session(tx: Tx, order: Locked, session: Session, *, seen_at: datetime) -> Payment:
    payment = order.payment
    if reason := contradiction(payment, session):
        report_conflict(tx, payment, session.amount, reason)
        return payment
    if payment.session_ref not in (None, session.ref):
        return payment
    if payment.session_ref is None and payment.status in UNDECIDED:
        payment = change_payment(tx, replace(payment, session_ref=session.ref), None)
    if session.intent:
        payment = apply_intent(tx, replace(order, payment=payment), session.intent, seen_at=seen_at)
    if session.status == "open" and _is_ahead("requires_action", payment):
        return _wait(tx, replace(payment, redirect_url=session.url), *_WAITING["requires_action"])
    if session.status == "expired":
        return close_unpaid(tx, payment, "canceled", "The hosted page expired")
    if session.status == "complete" and session.intent and session.intent.status == "declined":
        # A bank debit failed after the page was done with, so no other card can be tried there.
        return close_unpaid(tx, payment, "failed", "The payment did not go through")
    return payment


def apply_charge(tx: Tx, order: Locked, charge: Charge) -> Payment:
    """For an imported payment that is known only by its charge."""
    payment = order.payment
    if charge.amount != payment.amount:
        reason = f"The gateway has {charge.amount} for {charge.ref}, and the payment is for {payment.amount}."
        report_conflict(tx, payment, charge.amount, reason)
    elif charge.captured:
        capture = Capture(charge.captured, charge.created_at, "the gateway", card_last4=charge.card_last4)
        return capture_locked(tx, order, capture)
    elif charge.status == "failed":
        return close_unpaid(tx, payment, "failed", "The gateway declined it")
    return payment


def decline(tx: Tx, payment: Payment, why: Decline) -> Payment:
    """A declined intent can be tried again, so it is canceled: first of all, if the customer could try."""
    if payment.decline_code == why.code:
        return payment
    payment = replace(payment, decline_code=why.code, decline_message=why.message)
    text = f"Declined: {why.message or why.code}"
    if payment.origin != "api":
        return close_unpaid(tx, payment, "failed", text)
    if payment.is_hosted:
        return change_payment(tx, payment, text)
    open_operation(tx, payment.id, "cancel", payment.amount)
    if payment.status in ("pending", "unknown"):
        return change_payment(tx, replace(payment, status="failed"), text, event="failed")
    return change_payment(tx, payment, text)


def close_unpaid(tx: Tx, payment: Payment, status: Literal["failed", "canceled"], text: str) -> Payment:
    """Frees the order. The caller has proof that no charge can follow."""
    end_operation(tx, payment.id, None, text)
    if payment.status not in UNDECIDED:
        return payment
    status = "canceled" if payment.status == "authorized" else status
    return change_payment(tx, replace(payment, status=status), text, event=_event(payment, status))


def _is_stray(payment: Payment, intent: Intent) -> bool:
    return payment.intent_ref not in (None, intent.ref)


def _is_ahead(status: Status, payment: Payment) -> bool:
    return payment.status in UNDECIDED[: UNDECIDED.index(status)]


def _event(payment: Payment, status: Status) -> str | None:
    return status if payment.origin == "api" else None


def _capture_of(payment: Payment, intent: Intent, seen_at: datetime) -> Capture:
    # A hold or a bank debit is captured long after its charge was made.
    at_once = intent.captures_at_once and payment.status != "processing"
    at = intent.charge.created_at if intent.charge and at_once else seen_at
    return Capture(
        intent.captured,
        max(at, payment.created_at),
        "the gateway",
        intent_ref=intent.ref,
        charge_ref=intent.charge_ref,
        card_last4=intent.charge.card_last4 if intent.charge else None,
    )


def _canceled(tx: Tx, payment: Payment, intent: Intent) -> Payment:
    if payment.decline_code and not payment.is_hosted:
        return close_unpaid(tx, payment, "failed", "Failed, and canceled at the gateway")
    expired = intent.cancellation_reason == "expired"
    return close_unpaid(tx, payment, "canceled", "It expired" if expired else "Canceled at the gateway")


def _with_card(payment: Payment, intent: Intent) -> Payment:
    if not payment.is_hosted:
        payment = replace(payment, redirect_url=intent.redirect_url or payment.redirect_url)
    if intent.charge is None:
        return payment
    expires_at = intent.charge.hold_expires_at or payment.hold_expires_at
    return replace(payment, card_last4=intent.charge.card_last4, hold_expires_at=expires_at)


def _wait(tx: Tx, payment: Payment, status: Status, text: str) -> Payment:
    """A cancel that was asked for goes ahead, except that nothing can stop what is processing."""
    operation = find_operation(tx, payment.id)
    if operation and (operation.kind == "charge" or status == "processing"):
        open_operation(tx, payment.id, "charge", payment.amount, state="waiting")
    return change_payment(tx, replace(payment, status=status), text, event=_event(payment, status))
