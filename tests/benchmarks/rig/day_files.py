"""One day of a shop as two files: its own export, in order of time, and Stripe's report, shuffled."""

import string
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

FEE = ("--currency", "USD", "--percent", "2.9", "--fixed", "0.30")

_KINDS = ("missing_payment", "missing_settlement", "amount_mismatch", "fee_mismatch", "duplicate_charge")
_DISCREPANT_SHARE = 0.001
# Long enough ago that a payment with no line is overdue.
_AGE = timedelta(days=14)
_DAY_S = 86_400
_LONGEST_LAG_S = 5
_LETTERS = np.frombuffer((string.ascii_letters + string.digits).encode(), np.uint8)


@dataclass(frozen=True)
class DayFiles:
    export: Path
    report: Path
    payments: int
    lines: int
    # The kind and the order of each ticket that the two should lead to.
    planted: list[tuple[str, str]]


def write_day(folder, payments):
    random, day = np.random.default_rng(payments), date.today() - _AGE  # noqa: DTZ011
    each = max(1, round(payments * _DISCREPANT_SHARE / len(_KINDS)))
    # Not in the day's last moments, whose lines could as well be in the next day's report.
    chosen = random.choice(payments * 99 // 100, (len(_KINDS), each), replace=False)
    planted = dict(zip(_KINDS, chosen, strict=True))
    planted["missing_payment"] = np.arange(payments, payments + each)
    orders = _orders(random, payments, each)
    export, report = folder / f"payments-{payments}.csv", folder / f"stripe-{payments}.csv"
    _write(export, _export(random, orders[:payments], day))
    lines = _write(report, _report(random, orders, planted, day))
    tickets = [(kind, order) for kind, at in planted.items() for order in orders["id"].take(at).to_pylist()]
    return DayFiles(export, report, payments, lines, sorted(tickets))


def _orders(random, recorded, unrecorded):
    """Those that the shop has no record of come last."""
    count = recorded + unrecorded
    second = random.integers(_DAY_S - _LONGEST_LAG_S, size=count)
    second[:recorded].sort()
    return pa.table(
        {
            "id": _join("ORD-", np.arange(count) + 10**8),
            "charge": _references(random, "ch_", count),
            "minor": random.lognormal(8.3, 0.8, count).astype(np.int64) + 100,
            "second": second,
        }
    )


def _export(random, orders, day):
    count = len(orders)
    return {
        "payment_id": _join("PAY-", np.arange(count) + 3 * 10**8),
        "order_id": orders["id"],
        "gateway_ref": orders["charge"],
        "status": pa.repeat("captured", count),
        "amount": _dollars(orders["minor"].to_numpy()),
        "currency": pa.repeat("USD", count),
        "created_at": _join(_times(day, orders["second"].to_numpy()), "Z"),
        "customer": _join(_references(random, "", count, length=10), "@example.com"),
        "card_last4": _digits(random.integers(10_000, size=count), 4),
    }


def _report(random, orders, planted, day):
    settled = np.delete(np.arange(len(orders)), planted["missing_settlement"])
    second_charges = orders.take(planted["duplicate_charge"])
    second_charges = second_charges.set_column(1, "charge", _references(random, "ch_", len(second_charges)))
    charges = pa.concat_tables([orders.take(settled), second_charges])
    count, position = len(charges), np.concatenate([settled, planted["duplicate_charge"]])
    gross = charges["minor"].to_numpy() + 100 * np.isin(position, planted["amount_mismatch"])
    fee = (gross * 29 + 500) // 1000 + 30 + 25 * np.isin(position, planted["fee_mismatch"])
    second = charges["second"].to_numpy() + random.integers(_LONGEST_LAG_S, size=count)
    paid_out = pa.repeat(f"{day + timedelta(days=2)} 00:00:00", count)
    columns = {
        "automatic_payout_id": pa.repeat(_references(random, "po_", 1)[0], count),
        "automatic_payout_effective_at_utc": paid_out,
        "balance_transaction_id": _references(random, "txn_", count),
        "created_utc": _times(day, second),
        "available_on_utc": paid_out,
        "currency": pa.repeat("usd", count),
        "gross": _dollars(gross),
        "fee": _dollars(fee),
        "net": _dollars(gross - fee),
        "reporting_category": pa.repeat("charge", count),
        "source_id": charges["charge"],
        "description": _join("Order ", charges["id"]),
        "payment_intent_id": _references(random, "pi_", count),
        "payment_metadata[order_id]": charges["id"],
    }
    return pa.table(columns).take(random.permutation(count))


def _write(path, columns):
    table = pa.table(columns)
    with path.open("wb") as file:
        file.write(f"{','.join(table.column_names)}\n".encode())
        pyarrow.csv.write_csv(
            table, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        )
    return len(table)


def _references(random, prefix, count, length=24):
    letters = _LETTERS[random.integers(len(_LETTERS), size=(count, length), dtype=np.uint8)]
    return _join(prefix, letters.view(f"S{length}").ravel())


def _times(day, seconds):
    return pa.array(np.datetime64(day, "s") + seconds).cast(pa.string())


def _dollars(minor):
    return _join(minor // 100, ".", _digits(minor % 100, 2))


def _digits(numbers, width):
    return pc.utf8_lpad(pc.cast(numbers, pa.string()), width, "0")


def _join(*parts):
    return pc.binary_join_element_wise(*(pc.cast(part, pa.string()) for part in parts), "")
