"""Capture, cancel and refund: the requests that act on a payment that exists."""

from functools import partial

from app.db import Tx
from app.money import Money
from app.payments import timeline
from app.payments.evidence.intents import close_unpaid
from app.payments.operations import Kind, find_operation, open_operation
from app.payments.reading import get_payment, get_refund, lock_payment
from app.payments.records import Payment, Status
from app.payments.refund_requests import request_refund
from app.payments.sending.holds import queue_cancel
from app.payments.sending.refunding import refund_request
from app.payments.serving.exchange import Exchange, Recorded, Reply
from app.payments.serving.keys import Caller, UsedKey
from app.refusals import Conflict, Invalid, Refusal
from app.runtime import Runtime

_CANCELABLE = ("pending", "unknown", "requires_action", "authorized")


class CannotCapture(Conflict):
    pass


class CannotCancel(Conflict):
    pass


class CaptureExceedsHold(Invalid):
    pass


def capture(runtime: Runtime, caller: Caller, payment_id: str, amount_minor: int | None = None) -> Reply:
    """With no amount, the whole hold. Taking less releases the rest."""
    record = partial(_record_capture, runtime, payment_id, amount_minor)
    return Exchange(runtime, caller, record, partial(_answer_change, "capture", "captured")).run()


def cancel(runtime: Runtime, caller: Caller, payment_id: str) -> Reply:
    record = partial(_record_cancel, payment_id)
    return Exchange(runtime, caller, record, partial(_answer_change, "cancel", "canceled")).run()


def refund(
    runtime: Runtime,
    caller: Caller,
    payment_id: str,
    amount_minor: int | None = None,
    reason: str | None = None,
) -> Reply:
    """With no amount, all that is refundable."""
    return Exchange(
        runtime, caller, partial(_record_refund, payment_id, amount_minor, reason), _answer_refund
    ).run()


def _lock(tx: Tx, id_or_alias: str) -> Payment:
    return lock_payment(tx, get_payment(tx, id_or_alias).id).payment


def _record_capture(runtime: Runtime, payment_id: str, amount_minor: int | None, tx: Tx) -> Recorded:
    payment = _lock(tx, payment_id)
    if payment.status == "captured" and amount_minor in (None, payment.captured_minor):
        return Recorded(payment)
    operation = find_operation(tx, payment.id)
    if payment.status != "authorized" or operation is None:
        raise _refusal("capture", payment)
    if operation.kind == "capture" and amount_minor in (None, operation.amount_minor):
        return Recorded(payment)
    if operation.kind != "charge":
        raise CannotCapture(f"Payment {payment.id} has a {operation.kind} of {operation.amount} under way.")
    amount = Money(payment.amount_minor if amount_minor is None else amount_minor, payment.currency)
    if not 0 < amount.minor <= payment.amount_minor:
        raise CaptureExceedsHold(f"Payment {payment.id} holds {payment.amount}, so {amount} cannot be taken.")
    runtime.gateway.check_amount(amount)
    timeline.record(tx, payment.id, f"Capture of {amount} requested", kind="request")
    return Recorded(payment, open_operation(tx, payment.id, "capture", amount))


def _record_cancel(payment_id: str, tx: Tx) -> Recorded:
    payment = _lock(tx, payment_id)
    operation = find_operation(tx, payment.id)
    if payment.status == "canceled":
        return Recorded(payment)
    if payment.status not in _CANCELABLE or operation is None:
        raise _refusal("cancel", payment)
    if operation.kind == "capture":
        raise CannotCancel(f"Payment {payment.id} has a capture of {operation.amount} under way.")
    if operation.kind == "cancel":
        return Recorded(payment)
    timeline.record(tx, payment.id, "Cancel requested", kind="request")
    if payment.gateway_ref is None:
        return Recorded(close_unpaid(tx, payment, "canceled", "Canceled before it was confirmed"))
    return Recorded(payment, queue_cancel(tx, payment))


def _record_refund(payment_id: str, amount_minor: int | None, reason: str | None, tx: Tx) -> Recorded:
    payment = get_payment(tx, payment_id)
    amount = None if amount_minor is None else Money(amount_minor, payment.currency)
    requested = request_refund(tx, payment.id, amount, reason=reason)
    return Recorded(payment, find_operation(tx, payment.id, requested.id), True, refund_request)


def _answer_change(kind: Kind, wanted: Status, tx: Tx, payment: Payment, _used: UsedKey) -> Reply | Refusal:
    # A declined payment whose cancel goes through ends as `failed`.
    if payment.status == wanted or (kind, payment.status) == ("cancel", "failed"):
        return Reply("found", payment.public())
    operation = find_operation(tx, payment.id)
    if operation and operation.kind == kind:
        return Reply("accepted", payment.public())
    if operation and kind == "capture" and payment.status == "authorized":
        return CannotCapture(operation.last_error or f"Payment {payment.id} was not captured.")
    return _refusal(kind, payment)


def _answer_refund(tx: Tx, _payment: Payment, used: UsedKey) -> Reply:
    found = get_refund(tx, str(used.refund_id))
    return Reply("accepted" if found.is_unresolved else "created", found.public())


def _refusal(kind: Kind, payment: Payment) -> Conflict:
    refusal = CannotCapture if kind == "capture" else CannotCancel
    state = payment.status if payment.origin == "api" else f"{payment.status} and was imported"
    return refusal(f"Payment {payment.id} is {state}, so Trueup cannot {kind} it.")
