"""What pages read in place of the rows, against the rows."""

from collections.abc import Iterator

from app.books.verification.check import faults
from app.db import Tx


def totals(tx: Tx) -> Iterator[str]:
    yield from _daily_totals(tx)
    yield from _statement_marks(tx)
    yield from _ticket_totals(tx)


def _daily_totals(tx: Tx) -> Iterator[str]:
    return faults(
        tx,
        "The cached total of {code} on {day} has debits of {cached_debits} and credits of {cached_credits}, "
        "but its entries have {debits} and {credits}.",
        """
        SELECT a.code, a.currency, business_day AS day, e.debits AS debits_minor, e.credits AS credits_minor,
               c.debits AS cached_debits_minor, c.credits AS cached_credits_minor
        FROM (
            SELECT account_id, business_day,
                   sum(amount_minor) FILTER (WHERE direction = 'D') AS debits,
                   sum(amount_minor) FILTER (WHERE direction = 'C') AS credits
            FROM entry GROUP BY 1, 2
        ) e FULL JOIN (
            SELECT account_id, business_day, sum(debits_minor) AS debits, sum(credits_minor) AS credits
            FROM account_movement GROUP BY 1, 2
        ) c USING (account_id, business_day)
        LEFT JOIN account a ON a.id = account_id
        WHERE coalesce(e.debits, 0) <> coalesce(c.debits, 0)
           OR coalesce(e.credits, 0) <> coalesce(c.credits, 0)
        ORDER BY business_day, a.code
        """,
    )


def _statement_marks(tx: Tx) -> Iterator[str]:
    """A mark that a later entry has outdated is never used, so it cannot be wrong."""
    return faults(
        tx,
        "The statement of {code} on {day} has a subtotal of {cached} before journal {journal_id}, "
        "but its entries come to {net}.",
        """
        WITH mark AS (
            SELECT *, coalesce(lag(journal_id) OVER day, 0) AS previous_id
            FROM statement_mark JOIN (
                SELECT account_id, business_day, sum(debits_minor + credits_minor) AS turnover_minor
                FROM account_movement GROUP BY 1, 2
            ) total USING (account_id, business_day, turnover_minor)
            WINDOW day AS (PARTITION BY account_id, business_day ORDER BY journal_id)
        ), summed AS (
            SELECT account_id, business_day AS day, journal_id, net_minor AS cached_minor, sum((
                SELECT coalesce(sum(signed_minor), 0) FROM signed_entry e
                WHERE (e.account_id, e.business_day) = (mark.account_id, mark.business_day)
                  AND e.journal_id >= mark.previous_id AND e.journal_id < mark.journal_id
            )) OVER (PARTITION BY account_id, business_day ORDER BY journal_id) AS net_minor
            FROM mark
        )
        SELECT code, currency, day, journal_id, cached_minor, net_minor
        FROM summed JOIN account ON id = account_id
        WHERE cached_minor <> net_minor
        ORDER BY day, journal_id
        """,
    )


def _ticket_totals(tx: Tx) -> Iterator[str]:
    same = "day, kind, currency, gateway, import_id, owner, held_in"
    return faults(
        tx,
        "The cached count of {kind} tickets in {currency} on {day} differs from the tickets.",
        f"""
        SELECT DISTINCT day, kind, currency
        FROM (
            SELECT {same}, opened, closed, open, open_minor, held_minor FROM counted_ticket
            UNION ALL
            SELECT {same}, -opened, -closed, -open, -open_minor, -held_minor FROM ticket_total
        ) part
        GROUP BY {same}
        HAVING (sum(opened), sum(closed), sum(open), sum(open_minor), sum(held_minor)) <> (0, 0, 0, 0, 0)
        """,
    )
