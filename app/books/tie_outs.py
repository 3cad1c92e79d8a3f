"""The three accounts that must each equal a list of things."""

from dataclasses import dataclass

from app.db import Tx
from app.money import Money


@dataclass(frozen=True, slots=True)
class TieOut:
    code: str
    ledger: Money
    items: Money
    """Unsettled captures and refunds, or what open tickets hold."""
    manual: Money
    """Reconciling items: journals made by hand on the account."""

    @property
    def difference(self) -> Money:
        return self.ledger - self.items - self.manual


def tie_outs(tx: Tx) -> list[TieOut]:
    """As they stand now."""
    return [
        TieOut(
            r.code, *(Money(minor, r.currency) for minor in (r.ledger_minor, r.items_minor, r.manual_minor))
        )
        for r in tx.rows("SELECT * FROM tie_out ORDER BY code, currency")
    ]
