"""A close and its checklist, as values, and finding them."""

from dataclasses import dataclass
from datetime import date, datetime

from pydantic import BaseModel, ConfigDict

from app.books.outside_proof import GatewayBalance, Payout
from app.books.periods import Month
from app.books.tie_outs import TieOut
from app.db import Tx
from app.money import Money


@dataclass(frozen=True, slots=True)
class Item:
    code: str
    label: str
    done: bool
    summary: str
    amounts: tuple[Money, ...] = ()


class Checklist(BaseModel):
    model_config = ConfigDict(frozen=True)

    items: tuple[Item, ...]
    payouts: tuple[Payout, ...]
    gateway_balances: tuple[GatewayBalance, ...]
    tie_outs: tuple[TieOut, ...]

    @property
    def open_items(self) -> list[Item]:
        return [item for item in self.items if not item.done]


@dataclass(frozen=True, slots=True)
class Close:
    id: int
    last_day: date
    after_day: date | None
    """Where the close before it ended. The first one covers everything up to its last day."""
    closed_by: str
    closed_at: datetime
    reason: str | None
    checklist: Checklist
    """As it stood at the close."""
    seal: str | None
    """None for the short while until it has been computed."""
    entries: int | None
    previous_seal: str | None

    @property
    def month(self) -> Month:
        return Month.of(self.last_day)


def standing_closes(tx: Tx) -> list[Close]:
    """Oldest first."""
    return _read(tx, "true")


def standing_close(tx: Tx, month: Month) -> Close | None:
    return next(iter(_read(tx, "last_day = %(last)s", last=month.last_day)), None)


def closed_with(tx: Tx, month: Month) -> Close | None:
    """The month's own close, or the later one that took it in."""
    covering = "last_day >= %(last)s AND (after_day < %(last)s) IS NOT FALSE"
    return next(iter(_read(tx, covering, last=month.last_day)), None)


def oldest_unsealed(tx: Tx) -> Close | None:
    return next(iter(_read(tx, "seal IS NULL")), None)


def _read(tx: Tx, where: str, **params: object) -> list[Close]:
    rows = tx.rows(f"SELECT * FROM standing_close WHERE {where} ORDER BY last_day", **params)
    return [Close(**row._asdict() | {"checklist": Checklist.model_validate(row.checklist)}) for row in rows]
