"""Correcting a payment that an export got wrong, and with it its journal."""

from app import payments
from app.approvals.action import Action
from app.approvals.effect import Fact
from app.db import Tx
from app.money import Money
from app.reconciliation import corrections


class CorrectPayment(Action):
    payment_id: str
    amount: Money
    captured: bool

    @property
    def title(self) -> str:
        return f"Correct payment {self.payment_id}"

    @property
    def subject(self) -> str:
        return f"payment:{self.payment_id}"

    def facts(self, tx: Tx) -> list[Fact]:
        payment = payments.get_payment(tx, self.payment_id)
        return [
            Fact("Recorded as", f"{payment.captured or payment.amount}, {payment.status}"),
            Fact("Should be", f"{self.amount}, {'captured' if self.captured else 'not captured'}"),
        ]

    def perform(self, tx: Tx) -> str:
        corrections.correct_payment(
            tx, self.payment_id, amount=self.amount, captured=self.captured, reason=self.reason
        )
        return self.subject
