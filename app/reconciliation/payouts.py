"""Payouts. Each posts apart from its lines, so that its journal equals the bank statement's line."""

from dataclasses import dataclass
from datetime import date, datetime

from app import audit, ledger
from app.db import Tx
from app.money import Money
from app.reconciliation import imports
from app.reconciliation.booking.instalments import INSTALMENTS, debited_so_far, next_key
from app.reconciliation.booking.reversing import reverse_all
from app.reconciliation.findings import report_difference
from app.refusals import Invalid, NotFound


class PayoutNotFound(NotFound):
    pass


class PayoutInAnotherCurrency(Invalid):
    pass


@dataclass(frozen=True, slots=True)
class Payout:
    id: int
    gateway: str
    payout_ref: str
    currency: str
    day: date
    line_count: int
    lines_net_minor: int
    stated_minor: int | None
    bank_minor: int | None
    ticked_at: datetime | None
    ticked_by: str | None
    amount_minor: int
    provisional: bool

    @property
    def amount(self) -> Money:
        return Money(self.amount_minor, self.currency)


def get_payout(tx: Tx, payout_id: int) -> Payout:
    payout = tx.first(Payout, "SELECT * FROM payout WHERE id = %(id)s", id=payout_id)
    if payout is None:
        raise PayoutNotFound(f"There is no payout {payout_id}.")
    return payout


def tick_payout(tx: Tx, payout_id: int, bank_amount: Money | None = None) -> None:
    """Finance has seen it on the bank statement. If for another amount, the books take the bank's."""
    imports.lock(tx)
    expected = get_payout(tx, payout_id).amount
    seen = expected if bank_amount is None else bank_amount
    if seen.currency != expected.currency:
        raise PayoutInAnotherCurrency(f"Payout {payout_id} is in {expected.currency}, not {seen.currency}.")
    payout = tx.one(
        Payout,
        """
        UPDATE payout SET bank_minor = %(minor)s, ticked_at = %(now)s, ticked_by = %(actor)s
        WHERE id = %(id)s RETURNING *
        """,
        minor=seen.minor,
        now=tx.now,
        actor=tx.actor,
        id=payout_id,
    )
    _book(tx, payout)
    audit.record(tx, "payout.ticked", f"payout:{payout_id}", expected=expected, bank=seen)


def touched_by(tx: Tx, import_id: int) -> list[tuple[str, str, str]]:
    return tx.rows(
        "SELECT gateway, payout_ref, currency FROM payout_part WHERE import_id = %(id)s ORDER BY last_day",
        id=import_id,
    )


def true_up(tx: Tx, gateway: str, payout_ref: str, currency: str) -> int | None:
    """Sums the payout's parts again, and returns the journal that posts the difference, if there is one."""
    named = "gateway = %(gateway)s AND payout_ref = %(ref)s AND currency = %(currency)s"
    names = {"gateway": gateway, "ref": payout_ref, "currency": currency}
    payout = tx.first(
        Payout,
        f"""
        INSERT INTO payout (gateway, payout_ref, currency, day, line_count, lines_net_minor, stated_minor)
        SELECT gateway, payout_ref, currency, coalesce(max(arrives_on), max(last_day)), sum(line_count),
               sum(lines_net_minor), sum(stated_minor)
        FROM payout_part WHERE {named} GROUP BY gateway, payout_ref, currency
        ON CONFLICT (gateway, payout_ref, currency) DO UPDATE
        SET day = excluded.day, line_count = excluded.line_count, lines_net_minor = excluded.lines_net_minor,
            stated_minor = excluded.stated_minor
        RETURNING *
        """,
        **names,
    )
    if payout:
        is_dated = "num_nonnulls(arrives_on, stated_minor) > 0"
        if tx.value(f"SELECT bool_or({is_dated}) FROM payout_part WHERE {named}", **names):
            _take_off_other_days(tx, payout)
        return _book(tx, payout)
    # Every import that told of it has been undone.
    gone = tx.one(Payout, f"DELETE FROM payout WHERE {named} RETURNING *", **names)
    _report(tx, gone, 0)
    return _post_difference(tx, gone, Money(0, currency))


def _take_off_other_days(tx: Tx, payout: Payout) -> None:
    """Its lines' day stood in until the gateway gave its own. What a closed month holds stays there."""
    calendar = ledger.calendar(tx, hold=True)
    reverse_all(
        tx,
        f"""
        SELECT id FROM journal
        WHERE {INSTALMENTS} AND business_day >= %(first_open)s AND business_day <> %(day)s
        """,
        f"Payout {payout.payout_ref} is of {payout.day}",
        fact=f"payout:{payout.id}",
        first_open=calendar.first_open(date.min),
        day=calendar.first_open(payout.day),
    )


def _book(tx: Tx, payout: Payout) -> int | None:
    # A payout made by hand lists no lines, so there is nothing to compare it with.
    figures = (payout.lines_net_minor if payout.line_count else None, payout.stated_minor, payout.bank_minor)
    known = [figure for figure in figures if figure is not None]
    _report(tx, payout, max(known, default=0) - min(known, default=0))
    return _post_difference(tx, payout, payout.amount)


def _report(tx: Tx, payout: Payout, difference_minor: int) -> None:
    report_difference(
        tx,
        "payout_mismatch",
        f"payout:{payout.id}",
        Money(difference_minor, payout.currency),
        gateway=payout.gateway,
        detail={
            "payout_id": payout.id,
            "payout_ref": payout.payout_ref,
            "amount_minor": payout.amount_minor,
            "lines_net_minor": payout.lines_net_minor,
        },
    )


def _post_difference(tx: Tx, payout: Payout, amount: Money) -> int | None:
    fact = f"payout:{payout.id}"
    difference = amount - debited_so_far(tx, fact, "bank_cash", payout.currency)
    if not difference:
        return None
    return ledger.post(
        tx,
        next_key(tx, fact),
        "payout",
        ledger.transfer(difference, debit="bank_cash", credit="gateway_balance"),
        occurred_at=ledger.calendar(tx).start_of(payout.day),
        memo=f"Payout {payout.payout_ref}",
        gateway=payout.gateway,
    )
