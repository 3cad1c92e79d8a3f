"""The ledger as an hledger journal. An account's name ends in its code: `assets:bank_cash`."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

from app import ledger
from app.db import Tx
from app.money import Money, exponent
from app.reports.exporting import Chunks
from app.reports.ledger_export.reading import ControlTotals, entries
from app.reports.scope import Scope

_ROOTS = {
    "asset": "assets",
    "liability": "liabilities",
    "equity": "equity",
    "revenue": "revenues",
    "expense": "expenses",
}
_LINES_PER_CHUNK = 2_000


def write_hledger(tx: Tx, scope: Scope) -> Chunks:
    lines = _lines(tx, scope)
    while chunk := list(islice(lines, _LINES_PER_CHUNK)):
        yield "".join(f"{line}\n" for line in chunk).encode()


def _lines(tx: Tx, scope: Scope) -> Iterator[str]:
    names = {code: f"{_ROOTS[kind]}:{code}" for code, kind in tx.rows("SELECT code, kind FROM chart_account")}
    yield f"; Trueup's ledger, from {scope.since or 'the start'} to {scope.through or 'the end'}."
    yield ""
    # Declared, or `1.500 KWD` could be read as fifteen hundred dinars.
    for currency in ledger.currencies(tx):
        yield f"commodity 1000.{'0' * exponent(currency)} {currency}"
    yield from (f"account {name}" for name in sorted(names.values()))

    totals = ControlTotals()
    for _, same in groupby(entries(tx, scope), lambda row: row.journal_id):
        postings = list(same)
        yield ""
        yield _heading(postings[0])
        for row in postings:
            totals.add(row)
            amount = Money(row.debits_minor - row.credits_minor, row.currency)
            yield f"    {names[row.code]:<36}  {_amount(amount):>20}"

    yield ""
    for count, debits, credits_ in totals:
        yield f"; Control total: {count} entries, debits {_amount(debits)}, credits {_amount(credits_)}"


def _heading(journal: Any) -> str:
    note = f" | {_plain(journal.memo)}" if journal.memo else ""
    return f"{journal.business_day} ({journal.journal_id}) {_plain(journal.key)}{note}  ; kind:{journal.kind}"


def _amount(amount: Money) -> str:
    return f"{amount.major:f} {amount.currency}"


def _plain(text: str) -> str:
    """A description has no escapes: a new line would begin a posting, and a semicolon a comment with tags."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(printable.replace(";", ",").split())
