"""Taking back a write-off, or any other remedy that moved a ticket's money."""

from app.approvals.action import Action
from app.approvals.effect import Fact
from app.db import Tx
from app.reconciliation.remedies.reversing import reverse_remedy


class ReverseRemedy(Action):
    journal_id: int

    @property
    def title(self) -> str:
        return f"Take back the remedy in journal {self.journal_id}"

    @property
    def subject(self) -> str:
        return f"journal:{self.journal_id}"

    def facts(self, tx: Tx) -> list[Fact]:
        return [Fact("Effect", "Reverses the journal, and opens the ticket again under a new number.")]

    def perform(self, tx: Tx) -> str:
        return f"ticket:{reverse_remedy(tx, self.journal_id, self.reason).id}"
