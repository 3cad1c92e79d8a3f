"""The transaction between two gateway calls, which ends by choosing the next call or by resting."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar

from app.db import Tx
from app.gateways import Answered, Deadline, Outcome, Refused, Request, Unknown
from app.payments.operations import Operation, close_stuck_ticket, store_operation
from app.payments.reading import get_refund
from app.payments.records import Payment, field_values
from app.payments.transitions import change_payment, change_refund, open_ticket
from app.runtime import Runtime

T = TypeVar("T")

# What waits on a customer or a bank is polled after a quarter of its age, and by default at least hourly.
_POLL_SHARE_OF_AGE = 0.25
_POLL_MAX_BACKOFFS = 30
_MAX_DOUBLINGS = 20


@dataclass(frozen=True, slots=True)
class Step:
    """One call, and what to do once its evidence has been applied and the operation is still open."""

    operation: Operation
    call: Callable[[Deadline], Outcome[Any]]
    then: Callable[[Turn, Answered[Any] | Refused], Next]
    writes: bool = False
    if_unknown: Callable[[Turn, Unknown], Next] | None = None


# The attempt's next call, or None if it is over.
Next = Step | None


@dataclass(slots=True)
class Turn:
    """The order is locked, and the operation is leased to this process."""

    tx: Tx
    runtime: Runtime
    operation: Operation
    payment: Payment

    @property
    def age_s(self) -> float:
        return (self.tx.now - self.operation.created_at).total_seconds()

    def seize(self, until: datetime) -> None:
        """Leases an operation that this transaction has opened. It is stored with the first call."""
        held = self.operation
        self.operation = replace(held, lease=held.lease + 1, attempts=held.attempts + 1, leased_until=until)

    def prepare(self, request: Request[Any]) -> None:
        self.operation = replace(self.operation, request=field_values(request))

    def stored_request(self, key: str) -> Request[Any] | None:
        stored = self.operation.request
        return Request(**stored) if stored and stored["key"] == key else None

    def send(
        self,
        request: Request[T],
        then: Callable[[Turn, Answered[T] | Refused], Next],
        if_unknown: Callable[[Turn, Unknown], Next] | None = None,
    ) -> Step:
        """The request commits with this transaction, before it is sent."""
        operation = self.operation
        is_new = operation.request is not None and operation.request["key"] != request.key
        self.save(
            state="unknown" if operation.state == "unknown" else "sending",
            request=field_values(request),
            sent_at=self.tx.now if is_new else operation.sent_at or self.tx.now,
            next_check_at=self.tx.now + timedelta(seconds=self.runtime.settings.sweep_after_s),
        )
        return Step(self.operation, partial(self.runtime.gateway.send, request), then, True, if_unknown)

    def ask(
        self,
        call: Callable[[Deadline], Outcome[T]],
        then: Callable[[Turn, Answered[T] | Refused], Next],
    ) -> Step:
        self.save()
        return Step(self.operation, call, then)

    def requeue(self) -> None:
        """The write did nothing. Unless an earlier one is in doubt, it is as if none had been sent."""
        if self.operation.state == "sending":
            self.operation = replace(self.operation, state="queued", sent_at=None)
            if self.operation.refund_id:
                refund = get_refund(self.tx, self.operation.refund_id)
                change_refund(self.tx, replace(refund, sent_at=None), None)

    def rest(self, error: str | None = None) -> Next:
        """Gives up the lease until the next check. A write that is still out is now unknown."""
        if self.operation.state in ("sending", "unknown"):
            self._doubt()
            if self.age_s > self.runtime.settings.gateway_key_ttl_s:
                self._open_ticket("The gateway has not settled it within the life of its key.")
        elif self.operation.state == "waiting" and error is None:
            close_stuck_ticket(self.tx, self.operation.ticket_id, "The gateway has answered")
            self.operation = replace(self.operation, ticket_id=None)
        next_check_at = self.tx.now + timedelta(seconds=self._delay_s())
        self.save(last_error=error, leased_until=None, next_check_at=next_check_at)
        return None

    def stuck(self, reason: str) -> Next:
        """Asks a person to settle it, and keeps checking."""
        self._open_ticket(reason)
        return self.rest(reason)

    def _doubt(self) -> None:
        self.operation = replace(self.operation, state="unknown")
        if self.operation.refund_id:
            refund = get_refund(self.tx, self.operation.refund_id)
            if refund.status == "pending":
                change_refund(self.tx, replace(refund, status="unknown"), "The refund's outcome is unknown")
        elif self.payment.status == "pending":
            unknown = replace(self.payment, status="unknown")
            self.payment = change_payment(self.tx, unknown, "The outcome is unknown")

    def _open_ticket(self, reason: str) -> None:
        operation = self.operation
        if operation.ticket_id is None:
            refund = get_refund(self.tx, operation.refund_id) if operation.refund_id else None
            detail = {"operation": operation.kind, "reason": reason}
            ticket = open_ticket(
                self.tx, "stuck_unknown", self.payment, operation.amount, refund=refund, detail=detail
            )
            self.operation = replace(operation, ticket_id=ticket.id)

    def _delay_s(self) -> float:
        settings, attempts = self.runtime.settings, self.operation.attempts
        if self.operation.state == "waiting":
            longest_s = settings.sweep_max_backoff_s * _POLL_MAX_BACKOFFS
            return max(settings.sweep_after_s, min(longest_s, self.age_s * _POLL_SHARE_OF_AGE))
        if self.operation.state == "unknown" and attempts <= 1:
            # Its webhook usually comes first, and costs no call.
            return settings.sweep_after_s
        backoff_s = settings.sweep_every_s * 2.0 ** min(attempts - 1, _MAX_DOUBLINGS)
        # Jitter spreads out what one outage made unknown together.
        return min(backoff_s, settings.sweep_max_backoff_s) * random.uniform(0.5, 1)

    def save(self, **changes: Any) -> None:
        self.operation = store_operation(self.tx, replace(self.operation, **changes))
