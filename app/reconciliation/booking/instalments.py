"""A fact whose amount can change, such as a payout, posts in instalments: `<fact>:1`, `<fact>:2`, ..."""

from app.db import Tx
from app.money import Money

# The keys that start with `<fact>:`, as a range that an index can serve. `;` sorts just after `:`.
INSTALMENTS = "key > %(fact)s || ':' AND key < %(fact)s || ';'"


def next_key(tx: Tx, fact: str) -> str:
    posted = tx.value(f"SELECT count(*) FROM journal WHERE {INSTALMENTS}", fact=fact)
    return f"{fact}:{posted + 1}"


def debited_so_far(tx: Tx, fact: str, account: str, currency: str) -> Money:
    minor = tx.value(
        f"""
        SELECT coalesce(sum(e.signed_minor), 0)::bigint
        FROM standing_journal j JOIN signed_entry e ON e.journal_id = j.id
        WHERE {INSTALMENTS} AND e.code = %(account)s
        """,
        fact=fact,
        account=account,
    )
    return Money(minor, currency)
