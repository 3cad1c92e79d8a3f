"""A charge takes two steps: a lost create moves no money, and a lost confirm can be looked up."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from app.gateways import Answered, Decline, Intent, Refused, Request, Session
from app.payments.evidence.intents import close_unpaid, decline
from app.payments.sending.holds import look_up, start_cancel
from app.payments.sending.turns import Next, Turn
from app.payments.transitions import change_payment


def begin_charge(turn: Turn) -> Next:
    if turn.payment.gateway_ref is None:
        return _create(turn)
    if turn.operation.state == "queued" and not turn.payment.is_hosted:
        return _confirm(turn)
    return look_up(turn, _after_look_up)


def charge_request(turn: Turn, caller: Mapping[str, str]) -> Request[Intent | Session]:
    payment, gateway = turn.payment, turn.runtime.gateway
    capture = bool(payment.captures_at_once)
    metadata = {"payment_id": payment.id, "order_id": str(payment.order_id), **caller}
    if not payment.is_hosted:
        return gateway.intent_request(payment.id, payment.amount, capture=capture, metadata=metadata)
    return gateway.session_request(
        payment.id,
        payment.amount,
        capture=capture,
        description=f"Order {payment.order_id}",
        return_url=str(payment.return_url),
        metadata=metadata,
    )


def _may_send(turn: Turn) -> bool:
    settings = turn.runtime.settings
    return turn.age_s < min(settings.resend_window_s, settings.gateway_key_ttl_s)


def _create(turn: Turn) -> Next:
    if not _may_send(turn):
        # A confirm needs a committed intent, and only an active payment can commit one.
        turn.payment = close_unpaid(turn.tx, turn.payment, "canceled", "Canceled: it was never confirmed")
        return None
    return turn.send(turn.stored_request(turn.payment.id) or charge_request(turn, {}), _after_create)


def _after_create(turn: Turn, outcome: Answered[Any] | Refused) -> Next:
    payment = turn.payment
    if turn.operation.state == "waiting":
        return turn.rest()
    if payment.intent_ref and not payment.is_hosted:
        return _confirm(turn)
    if isinstance(outcome, Answered):
        return turn.rest("unexpected_reply")
    if turn.operation.state == "unknown" and not outcome.call.replayed:
        return turn.rest(outcome.code)
    payment = replace(payment, decline_code=outcome.code, decline_message=outcome.message)
    turn.payment = close_unpaid(turn.tx, payment, "failed", f"Refused: {outcome.message}")
    return None


def _confirm(turn: Turn) -> Next:
    payment, key = turn.payment, f"{turn.payment.id}:confirm"
    if not _may_send(turn):
        return start_cancel(turn)
    request = turn.stored_request(key) or turn.runtime.gateway.confirm_request(
        key,
        str(payment.intent_ref),
        payment_method=str(payment.payment_method),
        return_url=payment.return_url,
    )
    return turn.send(request, _after_confirm)


def _after_confirm(turn: Turn, outcome: Answered[Intent] | Refused) -> Next:
    if isinstance(outcome, Answered) or turn.operation.state == "waiting":
        return turn.rest()
    if outcome.declined:
        turn.payment = decline(turn.tx, turn.payment, Decline(outcome.code, outcome.message))
    elif turn.operation.state == "unknown" and not outcome.call.replayed:
        return turn.rest(outcome.code)
    else:
        # The cancel's reply will show whether anything was charged.
        refused = replace(turn.payment, decline_code=outcome.code, decline_message=outcome.message)
        turn.payment = change_payment(turn.tx, refused, f"Refused: {outcome.message}")
    return start_cancel(turn)


def _after_look_up(turn: Turn, outcome: Answered[Intent | Session] | Refused) -> Next:
    payment = turn.payment
    if isinstance(outcome, Refused):
        return turn.stuck(f"The gateway would not show {payment.gateway_ref}: {outcome.message}")
    if outcome.value.amount != payment.amount:
        return turn.rest("amount_differs")
    if payment.status in ("pending", "unknown") and outcome.value.status == "unconfirmed":
        return _confirm(turn)
    left = (turn.tx.now - payment.created_at).total_seconds() > turn.runtime.settings.abandon_after_s
    # A hosted page expires by itself. 3-D Secure would wait for ever.
    if left and payment.status == "requires_action" and not payment.is_hosted:
        return start_cancel(turn)
    return turn.rest()
