"""The journals of settlement lines: one for each import, day and currency, however many lines that is."""

from itertools import groupby

from app import ledger
from app.db import Tx
from app.money import Money
from app.reconciliation.booking import sums
from app.reconciliation.booking.instalments import next_key
from app.reconciliation.imports import Import
from app.reconciliation.staging import scratch


def _credits(summed: str) -> str:
    """The entries of some lines, from their sums, so that few rows are expanded."""
    return f"""
        SELECT s.import_id, s.gateway, s.day, s.currency, s.occurred_at, c.*
        FROM {summed} s, line_credits(
            s.currency, s.gross, s.fee, s.net, s.account, s.placed_currency, s.placed, s.rest, s.fx_gain
        ) c
    """


def post_new_lines(tx: Tx, source: Import) -> None:
    """Under the ids in `day_journal`. The lines carry those already, so that none is written twice."""
    scratch(
        tx,
        "day_entry",
        f"""
        SELECT d.journal_id, c.day, c.currency, c.code, c.in_currency, max(c.occurred_at) AS occurred_at,
               sum(c.credit_minor) AS credit_minor
        FROM ({_credits("new_sum")}) c
        JOIN day_journal d USING (day, currency)
        GROUP BY d.journal_id, c.day, c.currency, c.code, c.in_currency, c.credit_minor > 0
        """,
    )
    _post_day_entries(tx, source)
    unused = tx.column("SELECT journal_id FROM day_journal EXCEPT SELECT journal_id FROM day_entry")
    if unused:
        tx.execute(
            """
            UPDATE settlement_line SET journal_id = NULL
            WHERE id BETWEEN %(first)s AND %(last)s AND journal_id = ANY(%(unused)s)
            """,
            unused=unused,
            first=source.first_line_id,
            last=source.last_line_id,
        )


def _post_day_entries(tx: Tx, source: Import) -> None:
    tx.execute(
        """
        WITH posted AS (
            INSERT INTO journal (id, key, kind, actor, occurred_at, business_day, memo, gateway)
            SELECT journal_id, concat_ws(':', 'settlement', %(import_id)s::bigint, day, currency),
                   'settlement', %(actor)s, max(occurred_at), posting_day(hold_books(), max(occurred_at)),
                   %(memo)s, %(gateway)s
            FROM day_entry GROUP BY journal_id, day, currency
            RETURNING id, business_day
        ), noted AS (
            INSERT INTO import_journal SELECT id, %(import_id)s FROM posted
        )
        INSERT INTO entry (journal_id, position, account_id, currency, direction, amount_minor, business_day)
        SELECT j.id, row_number() OVER (PARTITION BY j.id ORDER BY e.credit_minor > 0, e.in_currency, e.code),
               account_for(e.code, e.in_currency), e.in_currency,
               CASE WHEN e.credit_minor > 0 THEN 'C' ELSE 'D' END, abs(e.credit_minor), j.business_day
        FROM posted j JOIN day_entry e ON e.journal_id = j.id
        """,
        import_id=source.id,
        actor=tx.actor,
        memo=f"Settlement lines of {source.name}",
        gateway=source.gateway,
    )


def post_moves(tx: Tx) -> None:
    """The difference between the lines in `line_before` and the same lines now, on their own days."""
    moves = tx.rows(
        f"""
        SELECT import_id, gateway, day, currency, code, in_currency, max(occurred_at) AS occurred_at,
               sum(credit_minor * sign)::bigint AS credit_minor
        FROM (
            SELECT *, 1 AS sign FROM ({_credits(sums.MOVED_NOW)}) now
            UNION ALL
            SELECT *, -1 FROM ({_credits(sums.MOVED_BEFORE)}) before
        ) both_ways
        GROUP BY import_id, gateway, day, currency, code, in_currency
        HAVING sum(credit_minor * sign) <> 0
        ORDER BY import_id, day, currency, credit_minor
        """
    )
    for (import_id, gateway, day, currency), group in groupby(moves, lambda move: move[:4]):
        entries = list(group)
        journal_id = ledger.post(
            tx,
            next_key(tx, f"match:{import_id}:{day}:{currency}"),
            "match",
            [ledger.credit(e.code, Money(e.credit_minor, e.in_currency)) for e in entries],
            occurred_at=max(e.occurred_at for e in entries),
            memo=f"Lines of import {import_id}, matched or unmatched since",
            gateway=gateway,
        )
        attribute(tx, journal_id, import_id)


def attribute(tx: Tx, journal_id: int, import_id: int) -> None:
    """So that undoing the import reverses the journal."""
    tx.execute("INSERT INTO import_journal VALUES (%(journal)s, %(id)s)", journal=journal_id, id=import_id)
