"""The ledger in the order of its days, and the control totals of what has been read."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from app.db import Tx
from app.money import Money
from app.reports.scope import IN_CURRENCY, Scope


@dataclass(slots=True)
class _Total:
    rows: int = 0
    debits_minor: int = 0
    credits_minor: int = 0


class ControlTotals:
    """What the receiving system checks its own sums against. A file that lacks them was cut short."""

    def __init__(self) -> None:
        self._totals: defaultdict[str, _Total] = defaultdict(_Total)

    def add(self, row: Any) -> None:
        total = self._totals[row.currency]
        total.rows += 1
        total.debits_minor += int(row.debits_minor)
        total.credits_minor += int(row.credits_minor)

    def __iter__(self) -> Iterator[tuple[int, Money, Money]]:
        """For each currency: its rows, debits and credits."""
        for currency, total in sorted(self._totals.items()):
            yield total.rows, Money(total.debits_minor, currency), Money(total.credits_minor, currency)


def entries(tx: Tx, scope: Scope) -> Iterator[Any]:
    """A journal balances in each currency, so the entries of one currency balance too."""
    return tx.stream(
        f"""
        SELECT j.id AS journal_id, j.business_day, j.occurred_at, j.kind, j.key, j.memo, j.actor, j.gateway,
               j.payment_id, j.reverses_id, e.position, e.code, e.currency,
               greatest(e.signed_minor, 0) AS debits_minor, greatest(-e.signed_minor, 0) AS credits_minor
        FROM journal j JOIN signed_entry e ON e.journal_id = j.id
        WHERE j.business_day BETWEEN %(since)s AND %(through)s AND {IN_CURRENCY}
        ORDER BY j.business_day, j.id, e.position
        """,
        **scope.params,
    )


def daily_totals(tx: Tx, scope: Scope) -> Iterator[Any]:
    return tx.stream(
        f"""
        SELECT business_day, currency, code,
               sum(debits_minor) AS debits_minor, sum(credits_minor) AS credits_minor
        FROM account_movement JOIN account ON id = account_id
        WHERE business_day BETWEEN %(since)s AND %(through)s AND {IN_CURRENCY}
        GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
        """,
        **scope.params,
    )
