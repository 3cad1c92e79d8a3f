"""One attempt at an operation: calls and transactions in turn, until it ends or rests."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar

import structlog

from app.db import Tx
from app.gateways import Answered, Deadline, NotExecuted, Outcome, Refused, Unknown
from app.payments.evidence.findings import apply_finding
from app.payments.operations import Operation, renew_lease
from app.payments.reading import lock_payment
from app.payments.records import Payment
from app.payments.sending.charging import begin_charge
from app.payments.sending.holds import begin_capture_or_cancel
from app.payments.sending.pace import MAX_WAIT_S, wait_turn
from app.payments.sending.refunding import begin_refund
from app.payments.sending.turns import Next, Step, Turn
from app.runtime import Runtime

T = TypeVar("T")

# The longest attempt lists a few pages of refunds, reads two charges and sends.
_MAX_CALLS = 50
# For the transaction that follows the last call.
_LEASE_MARGIN_S = 2
_OUTCOMES = {Answered: "answered", Refused: "refused", NotExecuted: "not_executed", Unknown: "unknown"}

log = structlog.get_logger()


def lease_end(runtime: Runtime, tx: Tx, *, paced: bool = False) -> datetime:
    """An attempt that has lost its lease still applies evidence, but decides nothing."""
    lease_s = runtime.settings.gateway_timeout_s + _LEASE_MARGIN_S + (MAX_WAIT_S if paced else 0)
    return tx.now + timedelta(seconds=lease_s)


def begin(turn: Turn) -> Next:
    if turn.operation.kind == "charge":
        return begin_charge(turn)
    return begin_refund(turn) if turn.operation.kind == "refund" else begin_capture_or_cancel(turn)


def follow(
    runtime: Runtime,
    step: Step,
    call: Callable[[Step], Outcome[Any]],
    conclude: Callable[[Tx, Payment], T],
    *,
    paced: bool = False,
) -> T:
    """`conclude` runs in the last transaction, so that an answer commits with the outcome that it reports."""

    def record(step: Step, outcome: Outcome[Any], tx: Tx) -> Step | T:
        following, payment = _record(tx, runtime, step, outcome, paced=paced)
        return following or conclude(tx, payment)

    for _ in range(_MAX_CALLS):
        result = runtime.db.run(partial(record, step, call(step)), pipelined=True)
        if not isinstance(result, Step):
            return result
        step = result
    raise RuntimeError(f"Operation {step.operation.id} did not rest within {_MAX_CALLS} calls.")


def attempt_in_background(runtime: Runtime, leased: Operation) -> None:
    """Each call waits its turn under the rate limit, and has the whole timeout to itself."""

    def start(tx: Tx) -> Next:
        payment = lock_payment(tx, leased.payment_id).payment
        operation = renew_lease(tx, leased, lease_end(runtime, tx, paced=True))
        return begin(Turn(tx, runtime, operation, payment)) if operation else None

    def call(step: Step) -> Outcome[Any]:
        wait_turn(runtime, urgent=True)
        return step.call(Deadline.after(runtime.settings.gateway_timeout_s))

    if step := runtime.db.run(start, pipelined=True):
        follow(runtime, step, call, lambda _tx, _payment: None, paced=True)


def record_call(tx: Tx, payment_id: str, refund_id: str | None, outcome: Outcome[Any]) -> None:
    call = outcome.call
    reason = None if isinstance(outcome, Answered) else _reason(outcome)
    if reason:
        log.info("gateway.call_failed", payment_id=payment_id, operation=call.operation, reason=reason)
    tx.send(
        """
        INSERT INTO gateway_call (at, payment_id, refund_id, operation, outcome, reason, latency_ms,
                                  http_status, request_ref)
        VALUES (%(now)s, %(payment_id)s, %(refund_id)s, %(operation)s, %(outcome)s, %(reason)s,
                %(latency_ms)s, %(http_status)s, %(request_ref)s)
        """,
        now=tx.now,
        payment_id=payment_id,
        refund_id=refund_id,
        operation=call.operation,
        outcome=_OUTCOMES[type(outcome)],
        reason=reason,
        latency_ms=call.latency_ms,
        http_status=call.http_status,
        request_ref=call.request_ref,
    )


def _reason(outcome: Refused | NotExecuted | Unknown) -> str:
    return outcome.code if isinstance(outcome, Refused) else outcome.reason


def _record(
    tx: Tx, runtime: Runtime, step: Step, outcome: Outcome[Any], *, paced: bool
) -> tuple[Next, Payment]:
    held = step.operation
    record_call(tx, held.payment_id, held.refund_id, outcome)
    found = outcome.value if isinstance(outcome, Answered) else getattr(outcome, "intent", None)
    order = lock_payment(tx, held.payment_id)
    payment = apply_finding(tx, order, found, seen_at=tx.now)
    if held.refund_id is None and order.payment.status != "captured" and payment.status == "captured":
        # The capture has ended the operation, so there is no lease to ask about.
        return None, payment
    operation = renew_lease(tx, held, lease_end(runtime, tx, paced=paced))
    if operation is None:
        return None, payment
    turn = Turn(tx, runtime, operation, payment)
    return _continue(turn, step, outcome), turn.payment


def _continue(turn: Turn, step: Step, outcome: Outcome[Any]) -> Next:
    if turn.operation.kind != step.operation.kind:
        return turn.rest() if turn.operation.state == "waiting" else begin(turn)
    if isinstance(outcome, Answered | Refused):
        return step.then(turn, outcome)
    if isinstance(outcome, Unknown) and step.if_unknown:
        return step.if_unknown(turn, outcome)
    if isinstance(outcome, NotExecuted) and step.writes:
        turn.requeue()
    return turn.rest(outcome.reason)
