"""A settlement line, as a value."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from app.db import Tx
from app.money import Money
from app.refusals import NotFound

Outcome = Literal["matched", "differs", "booked", "opening", "duplicate", "explained", "unmatched"]
MatchedBy = Literal["reference", "id", "order", "amount", "person"]


class LineNotFound(NotFound):
    pass


@dataclass(frozen=True, slots=True)
class Line:
    """The table `settlement_line` says what each field means."""

    id: int
    import_id: int
    row_number: int
    gateway: str
    line_ref: str
    type: str
    raw_type: str | None
    description: str | None
    day: date
    occurred_at: datetime
    currency: str
    gross_minor: int
    fee_minor: int
    net_minor: int
    customer_currency: str | None
    customer_minor: int | None
    source_ref: str | None
    charge_ref: str | None
    intent_ref: str | None
    stated_payment_id: str | None
    stated_refund_id: str | None
    order_id: str | None
    payout_ref: str | None
    payout_import_id: int | None
    batch: str | None
    outcome: Outcome
    matched_by: MatchedBy | None
    payment_id: str | None
    refund_id: str | None
    adds_charge: bool
    adds_intent: bool
    journal_id: int | None
    account: str | None
    placed_currency: str
    placed_minor: int
    rest_minor: int
    fx_gain_minor: int | None
    open_since: datetime | None
    is_sparse: bool

    @property
    def gross(self) -> Money:
        return Money(self.gross_minor, self.currency)

    @property
    def fee(self) -> Money:
        return Money(self.fee_minor, self.currency)

    @property
    def net(self) -> Money:
        return Money(self.net_minor, self.currency)

    @property
    def customer_amount(self) -> Money:
        """The gross as the customer saw it."""
        if self.customer_currency is None or self.customer_minor is None:
            return self.gross
        return Money(self.customer_minor, self.customer_currency)

    def gross_in(self, currency: str) -> Money | None:
        """None if the line does not state it."""
        return next((a for a in (self.gross, self.customer_amount) if a.currency == currency), None)


def get_line(tx: Tx, line_id: int) -> Line:
    line = tx.first(Line, "SELECT * FROM settlement_line WHERE id = %(id)s", id=line_id)
    if line is None:
        raise LineNotFound(f"There is no settlement line {line_id}.")
    return line


def lines_of_payment(tx: Tx, payment_id: str) -> list[Line]:
    return tx.all(
        Line,
        "SELECT * FROM settlement_line WHERE payment_id = %(id)s ORDER BY occurred_at, id",
        id=payment_id,
    )
