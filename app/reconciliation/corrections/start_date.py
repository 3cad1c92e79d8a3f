"""The day on which the books begin, for a shop that was trading before."""

from datetime import date

from app import audit, ledger
from app.db import Tx
from app.reconciliation.booking.placing import restating
from app.reconciliation.matching.releasing import release
from app.reconciliation.rematching import apply_rules
from app.refusals import Conflict


class StartDateSplitsTheBooks(Conflict):
    pass


def set_start_date(tx: Tx, day: date | None, reason: str) -> None:
    """Lines follow the new date. Captures and refunds cannot, so none may lie between it and the old one."""
    reason = audit.require_reason(reason)
    with restating(tx):
        before = ledger.calendar(tx).start_date
        tx.execute("UPDATE books SET start_date = %(day)s", day=day)
        _refuse_if_payments_between(tx, before, day)
        if before and (day is None or day < before):
            release(
                tx,
                """
                SELECT * FROM settlement_line
                WHERE outcome = 'opening' AND day >= %(day)s AND day < %(before)s
                """,
                day=day or date.min,
                before=before,
            )
        apply_rules(tx)
    audit.record(tx, "books.start_date_set", "books", reason=reason, before=before, after=day)


def _refuse_if_payments_between(tx: Tx, one: date | None, other: date | None) -> None:
    calendar = ledger.calendar(tx)
    for found in tx.rows(
        """
        SELECT payment_id, at FROM (
            SELECT id, captured_at FROM payment
            UNION ALL
            SELECT payment_id, succeeded_at FROM refund
        ) AS fact (payment_id, at)
        WHERE coalesce(at < %(one)s, false) <> coalesce(at < %(other)s, false) LIMIT 1
        """,
        one=one and calendar.start_of(one),
        other=other and calendar.start_of(other),
    ):
        raise StartDateSplitsTheBooks(
            f"Payment {found.payment_id} was captured or refunded on {calendar.day_of(found.at)}, which "
            "would move to the other side of the start date. Undo the import that brought it, set the date, "
            "and import it again."
        )
