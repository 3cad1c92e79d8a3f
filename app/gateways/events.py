"""What the gateway tells us unasked."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from app.gateways.records import Charge, Dispute, Intent, Refund, Session
from app.gateways.settlement import Payout
from app.refusals import Invalid

Subject = Literal["intent", "session", "charge", "refund", "dispute", "payout"]


class WebhookRefused(Invalid):
    """It is unsigned, wrongly signed, stale or unreadable, or no secret is set to check it by."""


@dataclass(frozen=True, slots=True)
class Event:
    """Events come late, twice and out of order, so a snapshot may be older than what is already known."""

    ref: str
    # The gateway's own name for it, such as `payment_intent.succeeded`.
    type: str
    created_at: datetime
    # Both None for an event about anything else.
    subject: Subject | None
    subject_ref: str | None
    # None for a thin event, and for one in a shape that this version cannot read: fetch `subject_ref`.
    snapshot: Intent | Session | Charge | Refund | Dispute | Payout | None
