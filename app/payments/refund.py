"""A refund, as a value."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from app.money import Money

RefundStatus = Literal["pending", "unknown", "succeeded", "failed", "returned"]


@dataclass(frozen=True, slots=True)
class Refund:
    id: str
    payment_id: str
    origin: Literal["trueup", "gateway", "import"]
    status: RefundStatus
    amount_minor: int
    currency: str
    gateway: str | None
    requested_by: str
    created_at: datetime
    refund_ref: str | None = None
    reason: str | None = None
    succeeded_at: datetime | None = None
    gateway_key: str | None = None
    sent_at: datetime | None = None
    failure: str | None = None
    bank_reference: str | None = None

    @property
    def amount(self) -> Money:
        return Money(self.amount_minor, self.currency)

    @property
    def subject(self) -> str:
        """Its name on tickets and in the audit log."""
        return f"refund:{self.id}"

    @property
    def is_unresolved(self) -> bool:
        return self.status in ("pending", "unknown")

    @property
    def is_queued(self) -> bool:
        """Nothing has reached the gateway yet."""
        return (self.origin, self.status, self.sent_at) == ("trueup", "pending", None)

    def public(self) -> dict[str, Any]:
        """As the API and events show it."""
        return {
            "id": self.id,
            "payment_id": self.payment_id,
            "status": self.status,
            "amount_minor": self.amount_minor,
            "currency": self.currency,
            "gateway_ref": self.refund_ref,
            "reason": self.reason,
            "failure": self.failure,
            "bank_reference": self.bank_reference,
            "created_at": self.created_at.isoformat(),
            "sent_at": self.sent_at and self.sent_at.isoformat(),
        }
