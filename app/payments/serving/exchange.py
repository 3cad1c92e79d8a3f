"""The course of one API request: record it under its key, call the gateway if there is room, and answer."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from app.db import Tx
from app.gateways import Deadline, Outcome, Request
from app.payments.operations import Operation, find_operation, take_lease
from app.payments.reading import get_payment, lock_payment
from app.payments.records import Payment, for_keeping
from app.payments.sending.admission import admission_to
from app.payments.sending.attempts import begin, follow, lease_end
from app.payments.sending.turns import Step, Turn
from app.payments.serving.keys import Caller, UsedKey, forget_key, lock_key, store_key
from app.refusals import Refusal
from app.runtime import Runtime

# How often a repeat looks whether the first request has its answer.
_POLL_S = 0.05


@dataclass(frozen=True, slots=True)
class Reply:
    # The API's 201, 202 and 200.
    outcome: Literal["created", "accepted", "found"]
    body: dict[str, Any]
    replayed: bool = False


_Conclude = Callable[[Tx, Payment], Reply | Refusal]
# An answer, or the first call and how to answer after the last.
_Opened = Reply | Refusal | tuple[Step, _Conclude]


@dataclass(frozen=True, slots=True)
class Recorded:
    """What a request with a new key has committed itself to."""

    payment: Payment
    # Opened by this transaction. None if there is nothing to send.
    operation: Operation | None = None
    created: bool = False
    # Builds the first write, which is stored at once even if the worker is left to send it.
    request: Callable[[Turn, Mapping[str, str]], Request[Any]] | None = None


@dataclass(frozen=True, slots=True)
class Exchange:
    runtime: Runtime
    caller: Caller
    record: Callable[[Tx], Recorded]
    # How things stand. A refusal is returned, not raised, so that what the gateway said still commits.
    answer: Callable[[Tx, Payment, UsedKey], Reply | Refusal]

    def run(self) -> Reply:
        deadline = Deadline.after(self.runtime.settings.gateway_timeout_s)
        while (result := self._try(deadline)) is None:
            time.sleep(min(_POLL_S, deadline.remaining_s))
        if isinstance(result, Refusal):
            raise result
        return result

    def _try(self, deadline: Deadline) -> Reply | Refusal | None:
        """None while an earlier request with this key is at work, and there is time to wait for it."""
        admission = admission_to(self.runtime.gateway)

        def call(step: Step) -> Outcome[Any]:
            outcome = step.call(deadline)
            admission.observe(outcome)
            return outcome

        with admission.place() as admitted:
            opened = self.runtime.db.run(
                partial(self._open, deadline, admitted), self.caller.client, pipelined=True
            )
            if not isinstance(opened, tuple):
                return opened
            step, conclude = opened
            return follow(self.runtime, step, call, conclude)

    def _open(self, deadline: Deadline, admitted: bool, tx: Tx) -> _Opened | None:
        used = lock_key(tx, self.caller)
        if used is None:
            return self._start(tx, self.record(tx), admitted=admitted)
        if used.response:
            return Reply("created", _with_redirect(tx, used.response), replayed=True)
        if used.leased_until and used.leased_until <= tx.now:
            return self._take_over(tx, used, admitted=admitted)
        if used.leased_until and deadline.remaining_s:
            return None
        reply = self.answer(tx, get_payment(tx, used.payment_id), used)
        if isinstance(reply, Refusal):
            return reply
        if reply.outcome == "accepted":
            # A client that is told to wait has the key's whole life to come back for the outcome.
            self._store(tx, used)
        return replace(reply, replayed=True)

    def _start(self, tx: Tx, recorded: Recorded, *, admitted: bool) -> _Opened:
        payment, operation = recorded.payment, recorded.operation
        used = UsedKey(payment.id, operation.refund_id if operation else None, recorded.created)
        if operation is None:
            return self._conclude(used, tx, payment)
        turn = Turn(tx, self.runtime, operation, payment)
        if recorded.request:
            turn.prepare(recorded.request(turn, self.caller.as_metadata()))
        if not admitted:
            turn.save()
            return self._conclude(used, tx, payment)
        turn.seize(lease_end(self.runtime, tx))
        return self._send(turn, used, partial(self._conclude, used))

    def _take_over(self, tx: Tx, used: UsedKey, *, admitted: bool) -> _Opened:
        """The first request died before it answered."""
        conclude = partial(self._conclude, used, replayed=True)
        payment = lock_payment(tx, used.payment_id).payment
        operation = find_operation(tx, used.payment_id, used.refund_id) if admitted else None
        leased = operation and take_lease(tx, operation.id, lease_end(self.runtime, tx))
        if leased is None:
            return conclude(tx, payment)
        return self._send(Turn(tx, self.runtime, leased, payment), used, conclude)

    def _send(self, turn: Turn, used: UsedKey, conclude: _Conclude) -> _Opened:
        step = begin(turn)
        if step is None:
            return conclude(turn.tx, turn.payment)
        self._store(turn.tx, replace(used, leased_until=step.operation.leased_until))
        return step, conclude

    def _conclude(
        self, used: UsedKey, tx: Tx, payment: Payment, *, replayed: bool = False
    ) -> Reply | Refusal:
        reply = self.answer(tx, payment, used)
        if isinstance(reply, Refusal):
            forget_key(tx, self.caller)
            return reply
        response = for_keeping(reply.body) if reply.outcome == "created" else None
        self._store(tx, replace(used, leased_until=None, response=response))
        return replace(reply, replayed=replayed)

    def _store(self, tx: Tx, used: UsedKey) -> None:
        store_key(tx, self.caller, used, ttl_s=self.runtime.settings.idempotency_ttl_s)


def _with_redirect(tx: Tx, stored: dict[str, Any]) -> dict[str, Any]:
    """The payment alone holds the address, and only while the customer is expected there."""
    if stored["status"] != "requires_action":
        return stored
    return stored | {"redirect_url": get_payment(tx, stored["id"]).redirect_url}
