"""Taking an import back out of the books."""

from app.approvals.action import Action
from app.approvals.effect import Fact
from app.db import Tx
from app.money import Money
from app.reconciliation import corrections, imports


class UndoImport(Action):
    rehearsable = False

    import_id: int

    @property
    def title(self) -> str:
        return f"Undo import {self.import_id}"

    @property
    def subject(self) -> str:
        return f"import:{self.import_id}"

    def facts(self, tx: Tx) -> list[Fact]:
        taken = imports.get_import(tx, self.import_id)
        rows = "Payments removed" if taken.kind == "payments" else "Lines removed"
        changed = tx.value(
            "SELECT count(DISTINCT payment_id) FROM payment_change WHERE import_id = %(id)s", id=taken.id
        )
        return [
            Fact("File", taken.name),
            Fact(rows, f"{taken.new_count:,}"),
            Fact("Payments put back as they were", f"{changed:,}"),
            Fact("Journals", "Every journal that it led to is reversed"),
            *(Fact("Net of the file", Money(t.net_minor, t.currency)) for t in imports.totals(tx, taken.id)),
        ]

    def perform(self, tx: Tx) -> str:
        corrections.undo_import(tx, self.import_id, self.reason)
        return self.subject
