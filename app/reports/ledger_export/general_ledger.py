"""The ledger as a CSV for the company's general ledger, under the company's own account numbers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from app import ledger
from app.db import Tx
from app.money import Money
from app.reports.exporting import Chunks
from app.reports.ledger_export.account_numbers import account_numbers
from app.reports.ledger_export.reading import ControlTotals, daily_totals, entries
from app.reports.scope import Scope
from app.reports.spreadsheet import Cell, csv_chunks

_SHARED = (
    "record",
    "day",
    "account_number",
    "account",
    "account_name",
    "currency",
    "debit",
    "credit",
    "rows",
)
_DETAIL = (
    "journal",
    "line",
    "kind",
    "key",
    "memo",
    "payment_id",
    "gateway",
    "reverses",
    "occurred_at",
    "posted_by",
)


def write_entries(tx: Tx, scope: Scope) -> Chunks:
    zone = ledger.calendar(tx).zone

    def detail(row: Any) -> list[Cell]:
        return [
            *(row.journal_id, row.position, row.kind, row.key, row.memo, row.payment_id, row.gateway),
            *(row.reverses_id, row.occurred_at.astimezone(zone), row.actor),
        ]

    yield from _write(tx, "entry", entries(tx, scope), _DETAIL, detail)


def write_by_day(tx: Tx, scope: Scope) -> Chunks:
    yield from _write(tx, "day", daily_totals(tx, scope), (), lambda _row: [])


def _write(
    tx: Tx, record: str, found: Iterable[Any], names: Sequence[str], detail: Callable[[Any], list[Cell]]
) -> Iterator[bytes]:
    numbers, totals = account_numbers(tx), ControlTotals()
    titles = dict(tx.rows("SELECT code, name FROM chart_account"))

    def rows() -> Iterator[list[Cell]]:
        for row in found:
            totals.add(row)
            code, currency = row.code, row.currency
            number = numbers.get((code, currency)) or numbers.get((code, None))
            sides = Money(int(row.debits_minor), currency), Money(int(row.credits_minor), currency)
            yield [record, row.business_day, number, code, titles[code], currency, *sides, None, *detail(row)]
        for count, debits, credits_ in totals:
            yield [
                "total",
                None,
                None,
                None,
                None,
                debits.currency,
                debits,
                credits_,
                count,
                *[None] * len(names),
            ]

    return map(str.encode, csv_chunks([*_SHARED, *names], rows()))
