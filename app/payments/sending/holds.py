"""Captures and cancels. Neither can happen twice, so after a look-up each is retried under a fresh key."""

from collections.abc import Callable
from functools import partial
from typing import Any

from app.db import Tx
from app.gateways import Answered, Intent, Refused, Session
from app.payments import timeline
from app.payments.operations import Operation, State, open_operation
from app.payments.records import Payment
from app.payments.sending.turns import Next, Step, Turn


def queue_cancel(tx: Tx, payment: Payment) -> Operation:
    """An unknown payment stays in the unknown queue until its cancel is confirmed."""
    state: State = "unknown" if payment.status == "unknown" else "queued"
    return open_operation(tx, payment.id, "cancel", payment.amount, state=state)


def start_cancel(turn: Turn) -> Step:
    turn.operation = queue_cancel(turn.tx, turn.payment)
    return _send(turn)


def begin_capture_or_cancel(turn: Turn) -> Step:
    return _send(turn) if turn.operation.state == "queued" else look_up(turn, _after_look_up)


def look_up(turn: Turn, then: Callable[[Turn, Answered[Intent | Session] | Refused], Next]) -> Step:
    payment, gateway = turn.payment, turn.runtime.gateway
    if _is_on_hosted_page(payment):
        return turn.ask(partial(gateway.get_session, str(payment.session_ref)), then)
    return turn.ask(partial(gateway.get_intent, str(payment.intent_ref)), then)


def _is_on_hosted_page(payment: Payment) -> bool:
    """The gateway lets a hosted page's intent be touched only once it is authorized."""
    return payment.session_ref is not None and payment.status != "authorized"


def _send(turn: Turn) -> Step:
    payment, operation, gateway = turn.payment, turn.operation, turn.runtime.gateway
    action = "expire" if _is_on_hosted_page(payment) else operation.kind
    key = f"{payment.id}:{action}:{operation.lease}"
    if action == "capture":
        return turn.send(gateway.capture_request(key, str(payment.intent_ref), operation.amount), _after_send)
    if action == "expire":
        return turn.send(gateway.expire_request(key, str(payment.session_ref)), _after_send)
    return turn.send(gateway.cancel_request(key, str(payment.intent_ref)), _after_send)


def _after_send(turn: Turn, outcome: Answered[Any] | Refused) -> Next:
    if isinstance(outcome, Answered):
        return turn.rest("unexpected_reply")
    # Most likely it has happened already, or the customer has just paid.
    return look_up(turn, partial(_after_refusal, outcome))


def _after_look_up(turn: Turn, outcome: Answered[Intent | Session] | Refused) -> Next:
    if isinstance(outcome, Refused):
        return turn.stuck(f"The gateway would not show {turn.payment.gateway_ref}: {outcome.message}")
    return _send(turn)


def _after_refusal(refusal: Refused, turn: Turn, _looked_up: Answered[Intent | Session] | Refused) -> Next:
    operation, payment = turn.operation, turn.payment
    if refusal.call.operation == "expire_session" and payment.status == "authorized":
        # The page was paid just before it could expire, so there is now a hold to cancel.
        return _send(turn)
    text = f"The gateway refused the {operation.kind}: {refusal.message}"
    if (operation.kind, operation.state) != ("capture", "sending"):
        return turn.stuck(text)
    timeline.record(turn.tx, payment.id, text)
    turn.operation = open_operation(turn.tx, payment.id, "charge", payment.amount, state="waiting")
    return turn.rest(text)
