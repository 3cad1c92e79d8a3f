"""What the gateway says of a refund, ours or not. The caller holds the order's lock."""

from dataclasses import replace
from datetime import datetime

from app import gateways
from app.db import Tx
from app.payments.operations import open_operation
from app.payments.reading import refunds_of_payment
from app.payments.records import Payment, Refund
from app.payments.refund_outcomes import (
    RefundDoesNotFit,
    known_refund,
    outside_refund,
    record_refund_failure,
    record_refund_return,
    record_refund_success,
)
from app.payments.transitions import change_refund, report_conflict

_SOURCE = "the gateway"


def apply_refund(tx: Tx, payment: Payment, found: gateways.Refund, *, seen_at: datetime) -> None:
    refunds = refunds_of_payment(tx, payment.id)
    refund = our_refund(refunds, found) or known_refund(refunds, found.ref, found.amount, found.created_at)
    if refund is None and _may_be_imported(refunds, found):
        return
    if reason := _contradiction(payment, refund, found):
        report_conflict(tx, payment, found.amount, reason, refund=refund)
        return
    if refund is None:
        refund = outside_refund(tx, payment, found.amount, found.created_at, None)
        change_refund(tx, refund, f"A refund of {found.amount} was made at the gateway")
    # The gateway's `failed` is final, so whatever else it says of the same refund is older.
    if (refund.status, refund.refund_ref) != ("failed", found.ref):
        try:
            _move(tx, refund, found, seen_at)
        except RefundDoesNotFit as refusal:
            report_conflict(tx, payment, found.amount, str(refusal), refund=refund)


def our_refund(refunds: list[Refund], found: gateways.Refund) -> Refund | None:
    """The one whose id it carries, unless the gateway has made another refund of that one already."""
    for refund in refunds:
        if refund.id == found.metadata.get("refund_id") and refund.refund_ref in (None, found.ref):
            return refund
    return None


def _may_be_imported(refunds: list[Refund], found: gateways.Refund) -> bool:
    """The shop's export gives only a total, which may include this one. Its settlement line will tell."""
    totals = [refund for refund in refunds if refund.origin == "import" and refund.refund_ref is None]
    return found.amount.minor <= sum(refund.amount_minor for refund in totals)


def _contradiction(payment: Payment, refund: Refund | None, found: gateways.Refund) -> str | None:
    if refund and refund.amount != found.amount:
        return f"The gateway has {found.amount} for {found.ref}, and the refund is for {refund.amount}."
    if found.amount.currency != payment.currency or payment.status != "captured":
        return f"The gateway refunded {found.amount} as {found.ref}, of a capture of {payment.captured}."
    return None


def _move(tx: Tx, before: Refund, found: gateways.Refund, seen_at: datetime) -> None:
    if before.status == "failed":
        if found.status == "succeeded":
            record_refund_success(tx, before.id, at=seen_at, source=_SOURCE, refund_ref=found.ref)
        return
    refund = replace(
        before, refund_ref=found.ref, bank_reference=found.bank_reference or before.bank_reference
    )
    if refund != before:
        change_refund(tx, refund, None)
    if found.status == "succeeded":
        record_refund_success(tx, refund.id, at=max(found.created_at, refund.created_at), source=_SOURCE)
    elif found.status == "failed" and refund.is_unresolved and not found.came_back:
        record_refund_failure(tx, refund.id, found.failure_reason or "The gateway gave no reason.")
    elif found.status == "failed":
        record_refund_return(tx, refund.id, at=seen_at, source=_SOURCE, failure=found.failure_reason)
    elif refund.is_unresolved and before.refund_ref is None:
        change_refund(tx, replace(refund, status="pending"), "The gateway is processing the refund")
        open_operation(tx, refund.payment_id, "refund", refund.amount, state="waiting", refund_id=refund.id)
