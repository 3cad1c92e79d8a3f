"""Taking a settlement line from the payment that it was wrongly matched to."""

from app.approvals.action import Action
from app.approvals.effect import Fact
from app.db import Tx
from app.money import Money
from app.reconciliation import corrections, lines


class UnmatchLine(Action):
    line_id: int

    @property
    def title(self) -> str:
        return f"Unmatch settlement line {self.line_id}"

    @property
    def subject(self) -> str:
        return f"line:{self.line_id}"

    def facts(self, tx: Tx) -> list[Fact]:
        line = lines.get_line(tx, self.line_id)
        return [
            Fact("Line", line.line_ref),
            Fact("Gross", Money(line.gross_minor, line.currency)),
            Fact("Taken from payment", line.payment_id or "None"),
        ]

    def perform(self, tx: Tx) -> str:
        corrections.unmatch_line(tx, self.line_id, self.reason)
        return self.subject
