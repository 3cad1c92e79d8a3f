"""Refunding a payment from the dashboard."""

from app import payments, preferences
from app.approvals.action import Action
from app.approvals.effect import Fact
from app.db import Tx
from app.money import Money
from app.payments import Payment
from app.runtime import Runtime


class RefundPayment(Action):
    payment_id: str
    amount: Money

    @property
    def title(self) -> str:
        return f"Refund {self.amount} of payment {self.payment_id}"

    @property
    def subject(self) -> str:
        return f"payment:{self.payment_id}"

    def facts(self, tx: Tx) -> list[Fact]:
        payment = self._lock(tx)
        return [
            Fact("Refund", self.amount),
            Fact("Order", payment.order_id or "None"),
            Fact("Customer", payment.customer or "Not given"),
            Fact("Captured", payment.captured),
            Fact("Refunded before, or under way", _given_back(tx, payment)),
        ]

    def needs_second_signature(self, tx: Tx) -> bool:
        """The limit is on all of a payment's refunds together, so that splitting one does not evade it."""
        chosen = preferences.read(tx)
        total_minor = _given_back(tx, self._lock(tx)).minor + self.amount.minor
        return chosen.two_signatures and total_minor > chosen.refund_limits_minor.get(self.amount.currency, 0)

    def perform(self, tx: Tx) -> str:
        return payments.request_refund(tx, self.payment_id, self.amount, reason=self.reason).subject

    def follow_up(self, runtime: Runtime, outcome: str) -> None:
        payments.send_now(runtime, outcome.removeprefix("refund:"))

    def _lock(self, tx: Tx) -> Payment:
        return payments.lock_payment(tx, self.payment_id).payment


def _given_back(tx: Tx, payment: Payment) -> Money:
    under_way = (r.amount for r in payments.refunds_of_payment(tx, payment.id) if r.is_unresolved)
    return sum(under_way, payment.refunded)
