"""Sending a refund. Only its key stops a second one, so it is sent only under that key, while it lasts."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from app import gateways
from app.gateways import Answered, Page, Refused, Request, Unknown
from app.payments.reading import callable_ref, get_refund, refunds_of_payment
from app.payments.records import Refund
from app.payments.refund_outcomes import record_refund_failure
from app.payments.sending import safeguards
from app.payments.sending.turns import Next, Step, Turn
from app.payments.transitions import change_refund
from app.refusals import Invalid

Listed = tuple[gateways.Refund, ...]


def begin_refund(turn: Turn) -> Next:
    refunds = refunds_of_payment(turn.tx, turn.payment.id)
    refund = next(refund for refund in refunds if refund.id == turn.operation.refund_id)
    if refund.refund_ref:
        return turn.ask(partial(turn.runtime.gateway.get_refund, refund.refund_ref), _after_poll)
    if turn.operation.state == "unknown":
        return _list(turn, partial(_resend, refunds))
    is_replacement = any(other.status in ("failed", "returned") and other.sent_at for other in refunds)
    if is_replacement or (turn.payment.origin, turn.payment.standing) != ("api", "sale"):
        return _list(turn, partial(_check, refunds))
    return _send(turn)


def refund_request(turn: Turn, caller: Mapping[str, str]) -> Request[gateways.Refund]:
    payment, refund = turn.payment, _refund(turn)
    metadata = {"refund_id": refund.id, "payment_id": payment.id, **caller}
    if payment.order_id:
        metadata["order_id"] = payment.order_id
    return turn.runtime.gateway.refund_request(
        str(refund.gateway_key), str(callable_ref(turn.tx, payment)), refund.amount, metadata=metadata
    )


def _refund(turn: Turn) -> Refund:
    return get_refund(turn.tx, str(turn.operation.refund_id))


def _list(
    turn: Turn, then: Callable[[Turn, Listed], Next], listed: Listed = (), after: str | None = None
) -> Step:
    """Each page is applied as evidence. `then` follows only if the refund in hand is on none of them."""
    ref = str(callable_ref(turn.tx, turn.payment))
    call = partial(turn.runtime.gateway.refunds_of, ref, after=after)
    return turn.ask(call, partial(_after_page, then, listed))


def _after_page(
    then: Callable[[Turn, Listed], Next],
    listed: Listed,
    turn: Turn,
    outcome: Answered[Page[gateways.Refund]] | Refused,
) -> Next:
    if turn.operation.state == "waiting":
        return turn.rest()
    if isinstance(outcome, Refused):
        reason = f"The gateway would not list the payment's refunds: {outcome.message}"
        return safeguards.withdraw(turn, reason) if turn.operation.state == "queued" else turn.stuck(reason)
    listed += outcome.value.items
    if any(found.metadata.get("refund_id") == turn.operation.refund_id for found in listed):
        return turn.stuck("The gateway's refund differs from the one that was sent.")
    if outcome.value.next_after:
        return _list(turn, then, listed, outcome.value.next_after)
    return then(turn, listed)


def _check(known: list[Refund], turn: Turn, listed: Listed) -> Next:
    if reason := safeguards.unexpected_refund(known, refunds_of_payment(turn.tx, turn.payment.id), listed):
        return safeguards.withdraw(turn, reason)
    return safeguards.confirm_duplicate(turn, _send) if turn.payment.standing == "duplicate" else _send(turn)


def _resend(known: list[Refund], turn: Turn, listed: Listed) -> Next:
    sent_for_s = (turn.tx.now - (turn.operation.sent_at or turn.tx.now)).total_seconds()
    if sent_for_s >= turn.runtime.settings.gateway_key_ttl_s:
        return turn.stuck("The gateway does not list this refund, and its key is too old to send again.")
    # With no request stored, it was still queued in the backup that has been restored.
    return _send(turn) if turn.operation.request else _check(known, turn, listed)


def _send(turn: Turn) -> Next:
    stored = turn.operation.request
    try:
        request = Request(**stored) if stored else refund_request(turn, {})
    except Invalid as refusal:
        return safeguards.withdraw(turn, str(refusal))
    refund = _refund(turn)
    if refund.sent_at is None:
        change_refund(turn.tx, replace(refund, sent_at=turn.tx.now), None)
    return turn.send(request, _after_send, _after_unknown)


def _after_send(turn: Turn, outcome: Answered[gateways.Refund] | Refused) -> None:
    if isinstance(outcome, Answered) or turn.operation.state == "waiting":
        turn.rest()
    elif turn.operation.state == "sending" or outcome.call.replayed:
        record_refund_failure(turn.tx, str(turn.operation.refund_id), outcome.message or outcome.code)
    else:
        turn.stuck(f"The gateway refused a resend, which says nothing of the first send: {outcome.message}")


def _after_unknown(turn: Turn, outcome: Unknown) -> None:
    if outcome.call.replayed or outcome.reason == "key_reused":
        turn.stuck("The gateway does not list this refund, and answers its key only with an error.")
    else:
        turn.rest(outcome.reason)


def _after_poll(turn: Turn, outcome: Answered[gateways.Refund] | Refused) -> None:
    if isinstance(outcome, Refused):
        turn.stuck(f"The gateway would not show the refund: {outcome.message}")
    else:
        turn.rest()
