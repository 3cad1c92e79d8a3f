"""The list of payments. `sql/migrations/0001/75_search.sql` has an index for each of its filters."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from app.money import EXPONENTS, Money, UnreadableAmount
from app.refusals import Invalid
from app.web.forms import read_amount
from app.web.lists import PAGE_OF_PART, Column, Filter, Listing, choice, moments, text
from app.web.navigation import payment_url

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


def of_amounts(rows: str, ending: str) -> str:
    """Reads the rows of each of `amount_params` apart, so that 4,999 VND never wades through 49.99 USD."""
    return f"""
        SELECT found.* FROM unnest(%(minors)s::bigint[], %(currencies)s::text[]) wanted (minor, code),
        LATERAL (
            SELECT * FROM (SELECT * FROM ({rows}) listed WHERE (amount_minor, currency) = (minor, code)) part
            {ending}
        ) found
    """


def by_amount(listing: Listing) -> Listing:
    """For a list with the filter `AMOUNT`."""
    return replace(listing, query=of_amounts(listing.query, PAGE_OF_PART)) if AMOUNT.typed else listing


def possible_amounts(typed: str) -> list[Money]:
    """What the text means in the currency that it names, or else in each one that it fits."""
    named = [code for code in re.findall("[A-Z]{3}", typed.upper()) if code in EXPONENTS]
    amounts = []
    for currency in named[:1] or EXPONENTS:
        with suppress(Invalid):
            amounts.append(read_amount(typed, currency))
    return amounts


def amount_params(amounts: list[Money]) -> dict[str, object]:
    return {
        "minors": [amount.minor for amount in amounts],
        "currencies": [amount.currency for amount in amounts],
    }


def _read_amount(typed: str) -> dict[str, object]:
    if not (amounts := possible_amounts(typed)):
        raise UnreadableAmount(f"{typed[:50]!r} is not an amount. Write it like 49.99 or 49.99 USD.")
    return amount_params(amounts)


def shown_status(payment: Any) -> str:
    """The one word that matters most about a payment."""
    if payment.refunded_minor:
        return "refunded" if payment.refunded_minor == payment.captured_minor else "partly_refunded"
    return str(payment.standing if payment.standing in ("duplicate", "late") else payment.status)


AMOUNT = Filter("amount", "Amount", "true", read=_read_amount)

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
