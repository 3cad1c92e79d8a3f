"""Intents, charges, hosted sessions and refunds."""

from app.gateways import (
    Charge,
    Decline,
    Intent,
    Refund,
    Session,
)
from app.gateways.records import IntentStatus, RefundStatus
from app.gateways.stripe.reading.fields import Json, moment, money, ref_of, within
from app.money import Money

_INTENT_STATUSES: dict[str, IntentStatus] = {
    "requires_payment_method": "unconfirmed",
    "requires_confirmation": "unconfirmed",
    "requires_action": "requires_action",
    "processing": "processing",
    "requires_capture": "authorized",
    "succeeded": "captured",
    "canceled": "canceled",
}
_REFUND_STATUSES: dict[str, RefundStatus] = {
    "pending": "pending",
    "requires_action": "pending",
    "succeeded": "succeeded",
    "failed": "failed",
    "canceled": "failed",
}


def intent(found: Json) -> Intent:
    status = _INTENT_STATUSES[found["status"]]
    error, latest = found.get("last_payment_error"), found.get("latest_charge")
    # Any update wipes the error, but the failed charge stays.
    declined = found["status"] == "requires_payment_method" and (error or latest)
    return Intent(
        ref=found["id"],
        status="declined" if declined else status,
        amount=money(found),
        captured=money(found, "amount_received"),
        captures_at_once=found.get("capture_method") != "manual",
        created_at=moment(found["created"]),
        metadata=found.get("metadata") or {},
        charge_ref=ref_of(latest),
        charge=charge(latest) if isinstance(latest, dict) else None,
        decline=decline(error) if error else None,
        redirect_url=within(found, "next_action", "redirect_to_url").get("url"),
        cancellation_reason=found.get("cancellation_reason"),
    )


def decline(error: Json) -> Decline:
    return Decline(
        error.get("decline_code") or error.get("code") or error["type"], error.get("message") or ""
    )


def charge(found: Json) -> Charge:
    card = within(found, "payment_method_details", "card")
    captured = money(found, "amount_captured")
    return Charge(
        ref=found["id"],
        intent_ref=ref_of(found.get("payment_intent")),
        status=found["status"],
        amount=money(found),
        # A bank debit shows its amount as captured while it is pending, and after it has failed.
        captured=captured if found["status"] == "succeeded" else Money(0, captured.currency),
        refunded=money(found, "amount_refunded"),
        disputed=bool(found.get("disputed")),
        created_at=moment(found["created"]),
        metadata=found.get("metadata") or {},
        card_brand=card.get("brand"),
        card_last4=card.get("last4"),
        hold_expires_at=moment(card["capture_before"]) if card.get("capture_before") else None,
    )


def session(found: Json) -> Session:
    its_intent = found.get("payment_intent")
    return Session(
        ref=found["id"],
        status=found["status"],
        amount=money(found, "amount_total"),
        created_at=moment(found["created"]),
        expires_at=moment(found["expires_at"]),
        metadata=found.get("metadata") or {},
        url=found.get("url"),
        intent_ref=ref_of(its_intent),
        intent=intent(its_intent) if isinstance(its_intent, dict) else None,
    )


def refund(found: Json) -> Refund:
    destination = within(found, "destination_details")
    return Refund(
        ref=found["id"],
        status=_REFUND_STATUSES[found["status"]],
        amount=money(found),
        charge_ref=ref_of(found.get("charge")),
        intent_ref=ref_of(found.get("payment_intent")),
        created_at=moment(found["created"]),
        metadata=found.get("metadata") or {},
        failure_reason=found.get("failure_reason"),
        bank_reference=within(destination, destination.get("type", "")).get("reference"),
        came_back=bool(found.get("balance_transaction") and found.get("failure_balance_transaction")),
    )
