"""Balance transactions, and the disputes and payouts that are booked from them."""

from dataclasses import replace

from app.gateways import (
    Balance,
    BalanceTransaction,
    Dispute,
    Payout,
)
from app.gateways.records import DisputeStatus
from app.gateways.stripe import units
from app.gateways.stripe.reading.fields import Json, moment, money, ref_of, within

_DISPUTE_STATUSES: dict[str, DisputeStatus] = {
    "warning_needs_response": "inquiry",
    "warning_under_review": "inquiry",
    "warning_closed": "closed",
    "needs_response": "needs_response",
    "appeal_needs_response": "needs_response",
    "under_review": "under_review",
    "appeal_under_review": "under_review",
    "won": "won",
    "lost": "lost",
    "prevented": "closed",
}


def dispute(found: Json) -> Dispute:
    due_by = within(found, "evidence_details").get("due_by")
    return Dispute(
        ref=found["id"],
        status=_DISPUTE_STATUSES[found["status"]],
        amount=money(found),
        charge_ref=found["charge"],
        intent_ref=ref_of(found.get("payment_intent")),
        reason=found["reason"],
        created_at=moment(found["created"]),
        respond_by=moment(due_by) if due_by else None,
        balance_transactions=tuple(
            balance_transaction(line | {"source": found}) for line in found["balance_transactions"]
        ),
    )


def balance_transaction(found: Json) -> BalanceTransaction:
    source = found.get("source")
    line = BalanceTransaction(
        ref=found["id"],
        category=found["reporting_category"],
        gross=money(found),
        fee=money(found, "fee"),
        net=money(found, "net"),
        created_at=moment(found["created"]),
        available_at=moment(found["available_on"]),
        description=found.get("description"),
        source_ref=ref_of(source),
    )
    if isinstance(source, dict) and source["object"] in ("charge", "refund", "dispute"):
        return _with_source(line, source)
    return line


def _with_source(line: BalanceTransaction, source: Json) -> BalanceTransaction:
    is_charge = source["object"] == "charge"
    customer_amount = None
    if line.gross and units.is_supported(source["currency"]):
        amount = money(source, "amount_captured" if is_charge else "amount")
        customer_amount = amount if line.gross.minor > 0 else -amount
    return replace(
        line,
        charge_ref=source["id"] if is_charge else ref_of(source.get("charge")),
        intent_ref=ref_of(source.get("payment_intent")),
        customer_amount=customer_amount,
        metadata=source.get("metadata") or {},
    )


def payout(found: Json) -> Payout:
    return Payout(
        ref=found["id"],
        status=found["status"],
        amount=money(found),
        created_at=moment(found["created"]),
        arrives_at=moment(found["arrival_date"]),
        itemized=found.get("reconciliation_status") == "completed",
    )


def balance(found: Json) -> Balance:
    return Balance(tuple(map(money, found["available"])), tuple(map(money, found["pending"])))
