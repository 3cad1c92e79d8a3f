"""The ledger against itself: journals and tie-outs."""

from collections.abc import Iterator

from app.books.verification.check import faults
from app.db import Tx


def journals(tx: Tx) -> Iterator[str]:
    yield from faults(
        tx,
        "Journal {journal_id} does not balance: its debits less its credits are {net}.",
        """
        SELECT journal_id, currency, sum(signed_minor) AS net_minor FROM signed_entry
        GROUP BY journal_id, currency HAVING sum(signed_minor) <> 0
        """,
    )
    yield from faults(
        tx,
        "Journal {id} {fault}.",
        """
        SELECT * FROM (
            SELECT coalesce(j.id, e.journal_id) AS id, CASE
                WHEN j.id IS NULL THEN 'is missing, though its entries remain'
                WHEN coalesce(e.entries, 0) < 2 THEN 'has fewer than two entries'
                WHEN e.first_day <> j.business_day OR e.last_day <> j.business_day
                    THEN 'has an entry on another day than its own'
                WHEN e.strays > 0 THEN 'has an entry that fits no account'
            END AS fault
            FROM journal j FULL JOIN (
                SELECT journal_id, count(*) AS entries, min(business_day) AS first_day,
                       max(business_day) AS last_day, count(*) - count(a.id) AS strays
                FROM entry LEFT JOIN account a ON (a.id, a.currency) = (account_id, entry.currency)
                GROUP BY journal_id
            ) e ON e.journal_id = j.id
        ) checked WHERE fault IS NOT NULL
        """,
    )
    yield from _reversals(tx)
    yield from _deleted(tx)


def _reversals(tx: Tx) -> Iterator[str]:
    return faults(
        tx,
        "Journal {id} does not exactly undo journal {reverses_id}.",
        """
        SELECT DISTINCT j.id, j.reverses_id
        FROM journal j, unnest(ARRAY[j.id, j.reverses_id]) AS pair (id)
        JOIN signed_entry e ON e.journal_id = pair.id
        WHERE j.reverses_id IS NOT NULL
        GROUP BY j.id, e.account_id HAVING sum(e.signed_minor) <> 0
        """,
    )


def _deleted(tx: Tx) -> Iterator[str]:
    """A journal that vanished with its entries leaves the rest balanced. Only what points to it can tell."""
    return faults(
        tx,
        "Journal {id} is missing, though {witness} names it.",
        """
        SELECT id, min(witness) AS witness
        FROM (
            SELECT substr(subject, 9)::bigint, 'the audit log' FROM audit_log
            WHERE action IN ('journal.posted', 'journal.reversed')
            UNION ALL
            SELECT (detail->>'reversal')::bigint, 'the audit log' FROM audit_log
            WHERE action = 'journal.reversed'
            UNION ALL
            SELECT journal_id, 'ticket ' || ticket_id FROM ticket_history WHERE journal_id IS NOT NULL
            UNION ALL
            SELECT journal_id, 'import ' || import_id FROM import_journal
            UNION ALL
            SELECT reverses_id, 'journal ' || id FROM journal WHERE reverses_id IS NOT NULL
        ) named (id, witness)
        WHERE NOT EXISTS (SELECT FROM journal j WHERE j.id = named.id) GROUP BY id
        """,
    )


def tie_outs(tx: Tx) -> Iterator[str]:
    """These read the cached totals, which `totals` has held against the entries in the same snapshot."""
    return faults(
        tx,
        "{code} stands at {ledger}, but its items come to {items} and its manual journals to {manual}.",
        "SELECT * FROM tie_out WHERE difference_minor <> 0 ORDER BY code, currency",
    )
