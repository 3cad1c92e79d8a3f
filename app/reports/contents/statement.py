"""An account's entries in order, each with the balance that it leaves."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from app.db import Tx
from app.money import Money
from app.payment_urls import payment_url
from app.reports.contents.entries import Account, Place, accounts, entries_from, movement
from app.reports.contents.running_balance import balance_before
from app.reports.model import Column, Linked, Row, Section, figures, word
from app.reports.scope import Scope

PAGE_ROWS = 50
_COLUMNS = (
    Column("Day", "day"),
    Column("Journal", "code"),
    Column("Description", wide_only=True),
    Column("Source", "code", wide_only=True),
    *figures("Debit", "Credit", "Balance"),
)


@dataclass(frozen=True, slots=True)
class StatementPage:
    section: Section
    opening: Money
    debits: Money
    credits: Money
    closing: Money
    earlier: Place | None
    """Where the page before this one ends, if there is one."""
    later: Place | None


def statement(tx: Tx, scope: Scope) -> list[Section]:
    """Every entry, read as it is written out."""
    return [_whole(tx, account, scope) for account in accounts(tx, scope)]


def statement_page(
    tx: Tx, account: Account, scope: Scope, place: Place | None = None, *, backwards: bool = False
) -> StatementPage:
    """The entries from `place` on, or those before it. Without one, the period's first or last entries."""
    start, end = Place(scope.first_day), Place(scope.last_day + timedelta(days=1))
    edge = min(max(place or (end if backwards else start), start), end)
    found = list(entries_from(tx, account, edge, scope, backwards=backwards, limit=PAGE_ROWS + 1))
    shown = found[:PAGE_ROWS][:: -1 if backwards else 1]
    more, came_from = len(found) > PAGE_ROWS, bool(place and shown)
    has_earlier, has_later = (more, came_from) if backwards else (came_from, more)

    brought = balance_before(tx, account, Place.of(shown[0]) if shown else edge)
    rows = [_carried("Brought forward" if has_earlier else "Opening balance", brought)]
    rows += _rows(account, shown, brought)
    opening, debits, credits_, closing = movement(tx, account, scope)
    total = None if has_later else _closing(debits, credits_, closing)
    return StatementPage(
        Section(account.name, account.currency, _COLUMNS, rows, total=total),
        *(opening, debits, credits_, closing),
        earlier=Place.of(shown[0]) if has_earlier else None,
        later=Place.after(shown[-1]) if has_later else None,
    )


def _whole(tx: Tx, account: Account, scope: Scope) -> Section:
    opening, debits, credits_, closing = movement(tx, account, scope)

    def rows() -> Iterator[Row]:
        yield _carried("Opening balance", opening)
        yield from _rows(account, entries_from(tx, account, Place(scope.first_day), scope), opening)

    side = "debit" if account.is_debit_normal else "credit"
    return Section(
        account.name,
        account.currency,
        _COLUMNS,
        rows(),
        total=_closing(debits, credits_, closing),
        note=f"A positive balance is a {side}.",
    )


def _carried(label: str, balance: Money) -> Row:
    return Row([None, None, label, None, None, None, balance], strong=True)


def _closing(debits: Money, credits_: Money, closing: Money) -> Row:
    return Row([None, None, "Period total and closing balance", None, debits, credits_, closing])


def _rows(account: Account, entries: Iterable[Any], balance: Money) -> Iterator[Row]:
    for entry in entries:
        balance += account.on_normal_side(entry.signed_minor)
        amount = Money(abs(entry.signed_minor), account.currency)
        sides = (amount, None) if entry.signed_minor > 0 else (None, amount)
        journal = Linked(str(entry.journal_id), f"/journals/{entry.journal_id}")
        yield Row([entry.business_day, journal, _description(entry), _source(entry), *sides, balance])


def _description(entry: Any) -> str:
    what = f"{word(entry.kind)} reversed" if entry.reverses_id else word(entry.kind)
    memo: str = entry.memo or what
    return memo if memo.startswith(what) else f"{what}: {memo}"


def _source(entry: Any) -> Linked | None:
    if entry.payment_id:
        return Linked(entry.payment_id, payment_url(entry.payment_id))
    if entry.import_id:
        return Linked(entry.import_name, f"/settlements/{entry.import_id}")
    if entry.ticket_id:
        return Linked(f"Ticket {entry.ticket_id}", f"/tickets/{entry.ticket_id}")
    return None
