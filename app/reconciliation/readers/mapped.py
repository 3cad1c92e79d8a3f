"""Reads a file through a mapping."""

from functools import partial

import pandas as pd

from app.reconciliation.readers.amounts import converted, minor_units
from app.reconciliation.readers.columns import (
    Column,
    choose,
    constant,
    first_of,
    matches,
    parts,
    starts,
    translate,
)
from app.reconciliation.readers.layout import Layout
from app.reconciliation.readers.mapping import STATUSES, Mapping
from app.reconciliation.readers.records import LINES, PAYMENTS, LineType, chunk
from app.reconciliation.readers.rows import Rows
from app.reconciliation.readers.times import days, moments

_OUTGOING = [
    *(LineType.CHARGE_REVERSAL, LineType.PARTIAL_CAPTURE_REVERSAL, LineType.REFUND),
    *(LineType.DISPUTE, LineType.FEE, LineType.PAYOUT),
]


def layout_of(mapping: Mapping) -> Layout:
    settlement = mapping.kind == "settlement"
    return Layout(
        format=mapping.name,
        title=f"the mapping {mapping.name!r}",
        gateway=mapping.gateway,
        columns={field: (heading,) for field, heading in mapping.columns.items()},
        required=list(mapping.columns),
        amounts=("gross", "debit", "fee", "net", "customer_amount", "amount", "refunded"),
        dates=("time", "payout_date"),
        read=partial(_lines if settlement else _payments, mapping),
        references=("gateway_ref", "charge_ref", "payment_id", "order_id") if settlement else (),
        unreferenced="This file has no gateway reference, payment id or order id, so it cannot be matched.",
        stated=mapping.stated,
    )


def _lines(mapping: Mapping, rows: Rows) -> pd.DataFrame:
    currency, at = _currency(mapping, rows), _time(rows)
    gross, fee, net = _amounts(mapping, rows, currency)
    types = _types(mapping, rows, gross)
    if mapping.unsigned:
        gross = choose(types.isin(_OUTGOING), -gross.abs(), gross)
        net = choose(
            types.isin(_OUTGOING), -net.abs() if {"gross", "net"} <= set(rows.headings) else gross - fee, net
        )
    own = rows.reference("gateway_ref")
    ids = {name: rows.reference(name) for name in ("payment_id", "order_id")}
    line_ref = rows.reference("line_id")
    if line_ref.isna().any():
        # To the minute, because a spreadsheet drops the seconds when it saves.
        minute = at.dt.strftime("%Y%m%d%H%M")
        line_ref = first_of(line_ref, rows.occurrences.identify(minute, own, *ids.values(), currency, gross))
    return chunk(
        LINES,
        {
            "row_number": rows.cells.index,
            "line_ref": line_ref,
            "type": types,
            "raw_type": rows.free_text("type"),
            "source_ref": own,
            **_charge_or_intent(choose(types == LineType.CHARGE, own, rows.reference("charge_ref"))),
            **ids,
            "gross_minor": gross,
            "fee_minor": fee,
            "net_minor": net,
            "currency": currency,
            **_customer_side(mapping, rows, currency, gross),
            "occurred_at": at,
            "payout_ref": first_of(rows.reference("payout_id"), choose(types == LineType.PAYOUT, own, None)),
            "payout_arrives_on": days(rows, "payout_date"),
            "description": rows.free_text("description"),
        },
    )


def _amounts(mapping: Mapping, rows: Rows, currency: Column) -> tuple[Column, Column, Column]:
    """Gross, fee and net. One that has no column follows from the others."""
    gross, debit, fee, net = (
        minor_units(rows, name, currency, already_minor=mapping.minor_units)
        for name in ("gross", "debit", "fee", "net")
    )
    fee = (-fee if mapping.fees_negative else fee).fillna(0)
    gross = first_of(gross - debit.abs().fillna(0), -debit.abs())
    net = net if "gross" in rows else first_of(net - debit.abs().fillna(0), -debit.abs())
    for name, amount in (("gross", gross), ("net", net)):
        if name in rows:
            rows.refuse(amount.isna(), name, "needs a value")
    if "gross" not in rows:
        return net + fee, fee, net
    if "net" not in rows:
        return gross, fee, gross - fee
    return gross, fee if "fee" in rows else gross - net, net


def _types(mapping: Mapping, rows: Rows, gross: Column) -> Column:
    if "type" in rows:
        return translate(rows.text("type"), mapping.meaning_of).fillna(LineType.UNKNOWN)
    # Money out could be a refund, a fee or a payout.
    return choose(gross > 0, LineType.CHARGE, LineType.UNKNOWN)


def _customer_side(mapping: Mapping, rows: Rows, settled_in: Column, gross: Column) -> dict[str, Column]:
    currency = rows.currency("customer_currency", required=False)
    paid = minor_units(rows, "customer_amount", currency, already_minor=mapping.minor_units)
    return converted(paid, currency, gross, settled_in)


def _payments(mapping: Mapping, rows: Rows) -> pd.DataFrame:
    if "skip" in mapping.words.values():
        rows = rows.only(_statuses(mapping, rows) != "skip")
    rows.require("payment_id")
    rows.require("amount")
    status, currency = _statuses(mapping, rows), _currency(mapping, rows)
    amount = minor_units(rows, "amount", currency, already_minor=mapping.minor_units)
    rows.refuse(amount <= 0, "amount", "is not above zero, as a payment is")
    return chunk(
        PAYMENTS,
        {
            "row_number": rows.cells.index,
            "id": rows.reference("payment_id"),
            "order_id": rows.reference("order_id"),
            **_charge_or_intent(rows.reference("gateway_ref")),
            "status": choose(status == "refunded", "captured", status),
            "amount_minor": amount,
            "refunded_minor": _refunded(mapping, rows, status, amount),
            "currency": currency,
            "created_at": _time(rows),
            "customer": rows.free_text("customer"),
            "card_last4": _last_four(rows.text("card_last4")),
        },
    )


def _statuses(mapping: Mapping, rows: Rows) -> Column:
    if "status" not in rows:
        return constant(rows.cells, "captured")
    status = translate(rows.text("status"), mapping.meaning_of)
    rows.refuse(status.isna(), "status", f"is none of {', '.join(STATUSES)}. A mapping can say what it means")
    return status


def _refunded(mapping: Mapping, rows: Rows, status: Column, amount: Column) -> Column:
    given = minor_units(rows, "refunded", _currency(mapping, rows), already_minor=mapping.minor_units).abs()
    refunded = choose((status == "refunded") & (given.fillna(0) == 0), amount, given.fillna(0))
    rows.refuse(refunded > amount, "refunded", "is more than the payment")
    rows.refuse(
        (refunded > 0) & ~status.isin(["captured", "refunded"]),
        "refunded",
        "is refunded, yet was never captured",
    )
    return refunded


def _last_four(card: Column) -> Column:
    """Never more, whatever the column holds. A spreadsheet drops their leading zeros."""
    digits = parts(card, r"(?P<digits>\d{1,4})$")["digits"].str.pad(4, "left", "0")
    return choose(matches(card, r"[Ee]\+"), None, digits)


def _charge_or_intent(reference: Column) -> dict[str, Column]:
    is_intent = starts(reference, "pi_")
    return {
        "charge_ref": choose(is_intent, None, reference),
        "intent_ref": choose(is_intent, reference, None),
    }


def _currency(mapping: Mapping, rows: Rows) -> Column:
    return rows.currency("currency") if "currency" in rows else constant(rows.cells, mapping.currency)


def _time(rows: Rows) -> Column:
    return moments(rows, "time", usual_zone=rows.forms.books_zone, clock="clock", zone="zone")
