"""The list of payments. `sql/migrations/0001/75_search.sql` has an index for each of its filters."""

from typing import Any

from app.payment_urls import payment_url
from app.web.lists import Column, Listing, choice, moments, text
from app.web.pages.payments.amounts import AMOUNT

_NOT_A_SALE = "standing IS DISTINCT FROM 'sale'"
_UNCAPTURED = ("failed", "canceled", "unknown", "pending", "requires_action", "processing", "authorized")
_STATUS_CONDITIONS = {
    "captured": "status = 'captured'",
    **{status: f"status = '{status}' AND {_NOT_A_SALE}" for status in _UNCAPTURED},
    **{
        standing: f"status = 'captured' AND standing = '{standing}' AND {_NOT_A_SALE}"
        for standing in ("duplicate", "late")
    },
}

BY_CUSTOMER = 'customer IS NOT NULL AND lower(customer) COLLATE "C" = lower(%(customer)s)'
BY_CARD = "card_last4 = %(card)s"


def shown_status(payment: Any) -> str:
    """The one word that matters most about a payment."""
    if payment.refunded_minor:
        return "refunded" if payment.refunded_minor == payment.captured_minor else "partly_refunded"
    return str(payment.standing if payment.standing in ("duplicate", "late") else payment.status)


PAYMENTS = Listing(
    "payments",
    "SELECT * FROM payment",
    columns=[
        Column("id", "Payment", only="csv"),
        Column(
            "amount_minor",
            "Amount",
            "amount",
            link=lambda row: payment_url(row.id),
            sortable=True,
            then_by=("currency",),
        ),
        Column("currency", "Currency", only="csv"),
        Column("status", "Status", "status", value=shown_status, only="page"),
        Column("status", "Status", only="csv"),
        Column("standing", "Standing", only="csv"),
        Column("captured_minor", "Captured", "amount", only="csv"),
        Column("refunded_minor", "Refunded", "amount", only="csv"),
        Column("order_id", "Order"),
        Column("customer", "Customer", wide_only=True),
        Column("card_last4", "Card", "code", wide_only=True),
        Column("id", "Payment", "code", only="page", wide_only=True),
        Column("gateway", "Gateway", only="csv"),
        Column("gateway_ref", "Reference", value=lambda row: row.charge_ref or row.intent_ref, only="csv"),
        Column("created_at", "Created", "time", sortable=True, wide_only=True),
    ],
    filters=[
        choice("status", "Status", list(_STATUS_CONDITIONS), where=_STATUS_CONDITIONS),
        *moments("created_at"),
        AMOUNT,
        text("order_id", "Order"),
        text("customer", "Customer", where=BY_CUSTOMER),
        text("card", "Last four digits", where=BY_CARD),
    ],
    sort="-created_at",
    key=("created_at", "id"),
)
