"""The overview's charts."""

from dataclasses import dataclass
from datetime import date, timedelta

from app import operations
from app.db import Tx
from app.money import Money, exponent
from app.web import context, formats
from app.web.charts import Chart, Point

DAYS = 30
HOURS = 24
_UNKNOWN_BAR = timedelta(minutes=30)


@dataclass(frozen=True, slots=True)
class Sales:
    chart: Chart
    total: Money
    currencies: list[str]
    first_day: date
    last_day: date


def sales(tx: Tx, currency: str | None) -> Sales | None:
    """Up to the last day with any, since a shop that only reconciles may be weeks behind."""
    accounts = {
        row.currency: row
        for row in tx.rows(
            """
            SELECT id, currency, max(business_day) AS last_day
            FROM account JOIN account_movement ON account_id = id WHERE code = 'sales'
            GROUP BY id ORDER BY count(DISTINCT business_day) DESC, id
            """
        )
    }
    if not accounts:
        return None
    account = accounts.get(currency) or next(iter(accounts.values()))
    days = _days_to(account.last_day)
    minors = dict(
        tx.rows(
            """
            SELECT business_day, sum(credits_minor - debits_minor)::bigint FROM account_movement
            WHERE account_id = %(id)s AND business_day >= %(first)s GROUP BY 1
            """,
            id=account.id,
            first=days[0],
        )
    )
    points = [_sales_point(day, Money(minors.get(day, 0), account.currency)) for day in days]
    total = Money(sum(minors.values()), account.currency)
    return Sales(Chart(points, 10 ** exponent(account.currency)), total, list(accounts), days[0], days[-1])


def unknowns(tx: Tx) -> Chart:
    this_hour = tx.now.replace(minute=0, second=0, microsecond=0)
    start = this_hour - timedelta(hours=HOURS - 1)
    peaks = [0] * ((tx.now - start) // _UNKNOWN_BAR + 1)
    for sample in operations.unknown_history(tx, start):
        bar = min((sample.at - start) // _UNKNOWN_BAR, len(peaks) - 1)
        peaks[bar] = max(peaks[bar], sample.count)
    zone = context.calendar().zone
    return Chart(
        [
            Point(
                f"{(start + n * _UNKNOWN_BAR).astimezone(zone):%H:%M}", peak, formats.count(peak, "unknown")
            )
            for n, peak in enumerate(peaks)
        ]
    )


def tickets_opened(tx: Tx) -> Chart:
    days = _days_to(context.calendar().day_of(tx.now))
    opened = dict(
        tx.rows(
            "SELECT day, sum(opened)::bigint FROM ticket_total WHERE day >= %(first)s GROUP BY 1",
            first=days[0],
        )
    )
    return Chart([_tickets_point(day, opened.get(day, 0)) for day in days])


def _days_to(last: date) -> list[date]:
    return [last - timedelta(days=ago) for ago in reversed(range(DAYS))]


def _sales_point(day: date, amount: Money) -> Point:
    url = f"/accounts/sales?currency={amount.currency}&from={day}&to={day}"
    return Point(formats.short_day(day), max(amount.minor, 0), formats.money(amount), url)


def _tickets_point(day: date, size: int) -> Point:
    url = f"/tickets?status=all&from={day}&to={day}"
    return Point(formats.short_day(day), size, formats.count(size, "ticket"), url)
