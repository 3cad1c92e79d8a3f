"""Which days the imported settlement files cover."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

from app import ledger
from app.db import Tx

COVERING_IMPORTS = "(SELECT * FROM import WHERE covers_until IS NOT NULL AND undone_at IS NULL)"


@dataclass(frozen=True, slots=True)
class MissingDay:
    gateway: str | None
    """None if no gateway has sent any file, though there are payments."""
    day: date


def covered_days(tx: Tx, first: date, last: date) -> dict[str, set[date]]:
    """By gateway. A file covers every day from its first line to its last, quiet days too."""
    spans = tx.rows(
        f"""
        SELECT gateway, greatest(first_day, %(first)s), least(last_day, %(last)s)
        FROM {COVERING_IMPORTS} i WHERE first_day <= %(last)s AND last_day >= %(first)s
        """,
        first=first,
        last=last,
    )
    covered: dict[str, set[date]] = defaultdict(set)
    for gateway, start, end in spans:
        covered[gateway].update(_days(start, end))
    return dict(covered)


def last_covered_day(tx: Tx, gateway: str | None = None) -> date | None:
    day: date | None = tx.value(
        f"SELECT max(last_day) FROM {COVERING_IMPORTS} i WHERE gateway = coalesce(%(gateway)s, gateway)",
        gateway=gateway,
    )
    return day


def days_with_no_file(tx: Tx, first: date, last: date) -> list[MissingDay]:
    """Days that have ended. A gateway's days count from its first file or unsettled payment."""
    calendar = ledger.calendar(tx)
    last = min(last, calendar.day_of(tx.now) - timedelta(days=1))
    covered = covered_days(tx, first, last)
    starts: dict[str | None, date] = dict(
        tx.rows(f"SELECT gateway, min(first_day) FROM {COVERING_IMPORTS} i GROUP BY gateway ORDER BY gateway")
    )
    for gateway, moment in tx.rows("SELECT gateway, occurred_at FROM open_item ORDER BY occurred_at LIMIT 1"):
        # A payment that names no gateway is expected in the files of the one that began first.
        expected_of = gateway or min(starts, key=starts.__getitem__, default=None)
        starts[expected_of] = min(starts.get(expected_of, date.max), calendar.day_of(moment))
    return [
        MissingDay(gateway, day)
        for gateway, start in starts.items()
        for day in _days(max(first, start, calendar.start_date or start), last)
        if gateway is None or day not in covered.get(gateway, ())
    ]


def _days(first: date, last: date) -> list[date]:
    return [first + timedelta(days=n) for n in range((last - first).days + 1)]
