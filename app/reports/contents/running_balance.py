"""An account's balance in the middle of a day, without adding up that day's millions of entries."""

from dataclasses import asdict
from datetime import date

from app.db import Tx
from app.money import Money
from app.reports.contents.entries import Account, Place

# A page adds up at most this many journals' entries, which takes about a millisecond.
MARK_EVERY_JOURNALS = 2_000

_SIGNED = "CASE direction WHEN 'D' THEN amount_minor ELSE -amount_minor END"
_THAT_DAY = "account_id = %(id)s AND business_day = %(day)s"


def balance_before(tx: Tx, account: Account, place: Place) -> Money:
    """Counts from the nearest point whose balance is known: the day's start, a mark, or the day's end."""
    params = {"id": account.id, **asdict(place)}
    ((known_at, known_minor),) = tx.rows(
        f"""
        WITH day AS (
            SELECT coalesce(sum(debits_minor - credits_minor), 0) AS net_minor,
                   sum(debits_minor + credits_minor) AS turnover_minor
            FROM account_movement WHERE {_THAT_DAY}
        ), span AS (
            SELECT min(journal_id) AS low, max(journal_id) + 1 AS high FROM entry WHERE {_THAT_DAY}
        )
        SELECT coalesce(journal_id, 0) AS journal_id, net_minor + (
            SELECT coalesce(sum(debits_minor - credits_minor), 0) FROM account_movement
            WHERE account_id = %(id)s AND business_day < %(day)s
        ) AS net_minor
        FROM (
            SELECT low, 0 FROM span
            UNION ALL
            SELECT high, net_minor FROM span, day
            UNION ALL
            SELECT journal_id, net_minor FROM statement_mark
            WHERE {_THAT_DAY} AND turnover_minor = (SELECT turnover_minor FROM day)
        ) AS known (journal_id, net_minor)
        ORDER BY abs(journal_id - %(journal_id)s) LIMIT 1
        """,
        **params,
    )
    low, high = sorted([(known_at, 0), (place.journal_id, place.position)])
    between_minor = tx.value(
        f"""
        SELECT coalesce(sum({_SIGNED}), 0) FROM entry
        WHERE {_THAT_DAY} AND journal_id BETWEEN %(low)s AND %(high)s
          AND (journal_id > %(low)s OR position >= %(low_position)s)
          AND (journal_id < %(high)s OR position < %(high_position)s)
        """,
        low=low[0],
        low_position=low[1],
        high=high[0],
        high_position=high[1],
        **params,
    )
    return account.on_normal_side(
        known_minor + (between_minor if known_at <= place.journal_id else -between_minor)
    )


def days_to_mark(tx: Tx) -> list[tuple[int, date]]:
    """Each account's days that have changed since they were last marked, the latest first."""
    return tx.rows(
        """
        SELECT account_id, business_day FROM daily_total total
        WHERE debits_minor + credits_minor > coalesce((
            SELECT turnover_minor FROM statement_mark mark
            WHERE (mark.account_id, mark.business_day) = (total.account_id, total.business_day) LIMIT 1), 0)
        ORDER BY business_day DESC
        """
    )


def mark_day(tx: Tx, account_id: int, day: date) -> None:
    """The day's first journal always gets a mark, which records that the day has been seen."""
    tx.lock("statement_marks")
    tx.execute(f"DELETE FROM statement_mark WHERE {_THAT_DAY}", id=account_id, day=day)
    tx.execute(
        f"""
        WITH stretch AS (
            SELECT min(journal_id) AS journal_id, sum({_SIGNED}) AS net_minor,
                   sum(amount_minor) AS turnover_minor
            FROM entry WHERE {_THAT_DAY} GROUP BY journal_id / %(every)s
        )
        INSERT INTO statement_mark
        SELECT %(id)s, %(day)s, journal_id, sum(net_minor) OVER (ORDER BY journal_id) - net_minor,
               sum(turnover_minor) OVER ()
        FROM stretch
        """,
        id=account_id,
        day=day,
        every=MARK_EVERY_JOURNALS,
    )
