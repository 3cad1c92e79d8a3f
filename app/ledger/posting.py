"""Writing to the books."""

from collections.abc import Callable, Iterable
from datetime import date, datetime
from typing import Any, TypeVar

from app.db import Tx
from app.ledger.calendar import calendar
from app.ledger.journals import Entry, Journal, credit
from app.ledger.reading import get_journal, load_journals
from app.refusals import Conflict

T = TypeVar("T")


class AlreadyReversed(Conflict):
    pass


class ReversalIsFinal(Conflict):
    pass


def post(
    tx: Tx,
    key: str,
    kind: str,
    entries: Iterable[Entry],
    *,
    occurred_at: datetime | None = None,
    business_day: date | None = None,
    memo: str | None = None,
    gateway: str | None = None,
    payment_id: str | None = None,
    ticket_id: int | None = None,
    reverses_id: int | None = None,
    corrects_id: int | None = None,
) -> int:
    """Posts the fact that `key` names, and returns the journal's id. Entries of zero are left out.

    A fact goes on the day it occurred, or on the first open day if that one is closed. A `business_day` is
    taken as given, and refused if closed. A key that is posted and not reversed is refused too.
    """
    journal_id: int = _post(
        tx,
        key,
        kind,
        entries,
        occurred_at=occurred_at or tx.now,
        business_day=business_day,
        memo=memo,
        gateway=gateway,
        payment_id=payment_id,
        ticket_id=ticket_id,
        reverses_id=reverses_id,
        corrects_id=corrects_id,
    )
    return journal_id


def post_unless_before_start(
    tx: Tx,
    key: str,
    kind: str,
    entries: Iterable[Entry],
    *,
    occurred_at: datetime,
    gateway: str | None,
    payment_id: str,
) -> int | None:
    """As `post`, but None for a fact from before the books' start. It takes one round trip to find out."""
    journal_id: int | None = _post(
        tx,
        key,
        kind,
        entries,
        occurred_at=occurred_at,
        gateway=gateway,
        payment_id=payment_id,
        unless_before_start=True,
    )
    return journal_id


def reverse(tx: Tx, journal_id: int, *, memo: str) -> int:
    """Undoes a journal on its own day, or on the first open one. The reversal has the journal's kind."""
    key = f"reversal:{journal_id}"
    tx.lock(key)
    journal = get_journal(tx, journal_id)
    if journal.reversed_by_id:
        raise AlreadyReversed(f"Journal {journal_id} was reversed by journal {journal.reversed_by_id}.")
    if journal.reverses_id:
        raise ReversalIsFinal(f"Journal {journal_id} is a reversal. Post the original again instead.")
    return post(
        tx,
        key,
        journal.kind,
        [credit(entry.account, entry.amount) for entry in journal.entries],
        occurred_at=journal.occurred_at,
        business_day=calendar(tx, hold=True).first_open(journal.business_day),
        memo=memo,
        gateway=journal.gateway,
        payment_id=journal.payment_id,
        ticket_id=journal.ticket_id,
        reverses_id=journal_id,
    )


def observe(tx: Tx, action: Callable[[Tx], T]) -> tuple[T, list[Journal]]:
    """Runs `action`, and returns its result with the journals that it posted."""
    last_id = tx.value("SELECT coalesce(max(id), 0) FROM journal")
    result = action(tx)
    posted = tx.column(
        "SELECT id FROM journal WHERE id > %(last_id)s AND recorded_in = pg_current_xact_id()",
        last_id=last_id,
    )
    return result, load_journals(tx, posted)


def rehearse(tx: Tx, action: Callable[[Tx], object]) -> list[Journal]:
    """The journals that `action` would post. It really runs and is then undone, so a preview cannot drift."""
    with tx.savepoint(roll_back=True):
        _, posted = observe(tx, action)
        return posted


def _post(tx: Tx, key: str, kind: str, entries: Iterable[Entry], **arguments: object) -> Any:
    lines = [entry for entry in entries if entry.amount]
    return tx.value(
        f"""
        SELECT post_journal(
            %(key)s, %(kind)s, %(actor)s, codes => %(codes)s, currencies => %(currencies)s,
            amounts => %(amounts)s::bigint[], {", ".join(f"{name} => %({name})s" for name in arguments)})
        """,
        key=key,
        kind=kind,
        actor=tx.actor,
        codes=[line.account for line in lines],
        currencies=[line.amount.currency for line in lines],
        amounts=[line.amount.minor for line in lines],
        **arguments,
    )
