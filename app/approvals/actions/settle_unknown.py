"""Settling by hand an unknown that the gateway cannot settle."""

from app import payments
from app.approvals.action import Action
from app.approvals.effect import Fact
from app.db import Tx


def finding(*, is_refund: bool, moved: bool) -> str:
    """In words that cannot be read two ways, even of a cancel."""
    if is_refund:
        return "The refund was made" if moved else "The refund was never made"
    return "The customer was charged" if moved else "The customer was not charged"


class SettleUnknown(Action):
    """Its reason is the evidence."""

    payment_id: str
    refund_id: str | None = None
    moved: bool
    gateway_ref: str | None = None

    @property
    def title(self) -> str:
        unknown = f"refund {self.refund_id}" if self.refund_id else f"payment {self.payment_id}"
        return f"Settle {unknown} by hand"

    @property
    def subject(self) -> str:
        return f"payment:{self.payment_id}"

    def facts(self, tx: Tx) -> list[Fact]:
        payment = payments.get_payment(tx, self.payment_id)
        unknown = payments.get_refund(tx, self.refund_id) if self.refund_id else payment
        return [
            Fact("Order", payment.order_id or "None"),
            Fact("Amount", unknown.amount),
            Fact("Status now", unknown.status),
            Fact("Finding", finding(is_refund=bool(self.refund_id), moved=self.moved)),
            *([Fact("Gateway's reference", self.gateway_ref)] if self.gateway_ref else []),
        ]

    def perform(self, tx: Tx) -> str:
        return payments.settle_by_hand(
            tx,
            self.payment_id,
            self.refund_id,
            moved=self.moved,
            evidence=self.reason,
            gateway_ref=self.gateway_ref,
        )
