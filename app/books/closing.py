"""Closing a month, and reopening it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from psycopg.errors import LockNotAvailable

from app import audit, ledger
from app.books.checklist import checklist
from app.books.closes import Close, closed_with
from app.books.outside_proof import MonthClosed
from app.books.periods import Month
from app.books.seals import seal_closed_months
from app.db import Database, Tx
from app.reconciliation import imports
from app.refusals import Conflict, Invalid, Unavailable

# New postings queue behind a close that waits for an old one, so it gives up before checkout would notice.
_WAIT_FOR_POSTINGS = "1s"
# About two seconds of hashing. A larger month is left to the worker.
_SEALED_AT_ONCE_JOURNALS = 50_000


class MonthNotOver(Conflict):
    pass


class MonthNotClosed(Conflict):
    pass


class LaterMonthClosed(Conflict):
    pass


class OpenItemsNeedReason(Invalid):
    pass


class BooksBusy(Unavailable):
    def __init__(self) -> None:
        super().__init__("An import or another long posting is under way. Try again when it has finished.")


def close_month(tx: Tx, month: Month, reason: str | None = None) -> None:
    """Commit at once, as postings wait until then. The seal follows: see `seal_if_quick`."""
    with _waiting_briefly(tx):
        imports.lock(tx)
    calendar = ledger.calendar(tx)
    if calendar.is_closed(month.last_day):
        raise MonthClosed(f"{month} is closed already.")
    if calendar.day_of(tx.now) <= month.last_day:
        raise MonthNotOver(f"{month} can be closed once it is over, on {month.next.first_day}.")
    checked = checklist(tx, month)
    open_items = [item.label for item in checked.open_items]
    if open_items and not reason:
        raise OpenItemsNeedReason(f"Give a reason to close while these checks fail: {'; '.join(open_items)}.")
    reason = audit.require_reason(reason) if reason else None
    tx.execute(
        """
        INSERT INTO period_close (last_day, previous_id, closed_by, closed_at, reason, checklist)
        VALUES (%(last)s, (SELECT max(id) FROM standing_close), %(actor)s, %(now)s, %(reason)s, %(checklist)s)
        """,
        last=month.last_day,
        actor=tx.actor,
        now=tx.now,
        reason=reason,
        checklist=checked.model_dump_json(),
    )
    audit.record(tx, "period.closed", month.subject, reason=reason, open_items=open_items)
    _close_through(tx, month.last_day)


def seal_if_quick(db: Database) -> None:
    """After a close has committed. The job `seals` does the same for a month of any size."""
    with db.transaction() as tx:
        is_large = tx.value(
            """
            SELECT true FROM standing_close c
            JOIN journal j
              ON j.business_day <= c.last_day AND j.business_day > coalesce(c.after_day, '-infinity')
            WHERE c.seal IS NULL OFFSET %(most)s LIMIT 1
            """,
            most=_SEALED_AT_ONCE_JOURNALS,
        )
    if not is_large:
        seal_closed_months(db)


def reopenable(tx: Tx, month: Month) -> Close:
    """The close that reopening the month would undo. Only the latest can be, as later seals rest on it."""
    close, closed_through = closed_with(tx, month), ledger.calendar(tx).closed_through
    if close is None or closed_through is None:
        raise MonthNotClosed(f"{month} is not closed.")
    if closed_through > month.last_day:
        raise LaterMonthClosed(f"Reopen {Month.of(closed_through)} first.")
    return close


def reopen_month(tx: Tx, month: Month, reason: str) -> None:
    with _waiting_briefly(tx):
        imports.lock(tx)
    close = reopenable(tx, month)
    tx.execute(
        "INSERT INTO period_reopening VALUES (%(id)s, %(actor)s, %(now)s, %(reason)s)",
        id=close.id,
        actor=tx.actor,
        now=tx.now,
        reason=reason,
    )
    audit.record(tx, "period.reopened", month.subject, reason=reason, seal=close.seal)
    _close_through(tx, close.after_day)


def _close_through(tx: Tx, day: date | None) -> None:
    with _waiting_briefly(tx):
        tx.execute("UPDATE books SET closed_through = %(day)s", day=day)


@contextmanager
def _waiting_briefly(tx: Tx) -> Iterator[None]:
    tx.execute("SELECT set_config('lock_timeout', %(wait)s, true)", wait=_WAIT_FOR_POSTINGS)
    try:
        yield
    except LockNotAvailable as error:
        raise BooksBusy from error
    tx.execute("SET LOCAL lock_timeout TO DEFAULT")
