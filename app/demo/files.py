"""The files that reach the shop: the gateway's settlement reports, and the old checkout's exports."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from app.demo.premises import files_of
from app.reconciliation.intake.choices import Choices
from app.reconciliation.intake.importing import Summary, import_file
from app.reconciliation.readers.mapping import Kind
from app.runtime import Runtime
from app.simulator import Simulator

Row = dict[str, str]


class Files:
    def __init__(self, runtime: Runtime, simulator: Simulator) -> None:
        self._runtime = runtime
        self._simulator = simulator
        self._delivered: set[tuple[str, str]] = set()

    def write(self, stem: str, text: str) -> Path:
        name = f"{stem}-{self._runtime.db.clock():%Y-%m-%d-%H%M%S}.csv"
        path = files_of(self._runtime.settings.data_dir) / name
        path.write_text(text, "utf-8")
        return path

    def take_in(self, path: Path, kind: Kind) -> Summary:
        choices = Choices(kind=kind, gateway="stripe")
        return self._runtime.db.run(lambda tx: import_file(tx, path, choices, source="inbox"))

    def next_settlement(self) -> Path | None:
        """Pays out, and reports each line that is new or has got its payout. None if there is none."""
        self._simulator.balance.pay_out(pending_too=True)
        lines = csv.DictReader(io.StringIO(self._simulator.record.settlement_file()))
        new = [line for line in lines if _identity(line) not in self._delivered]
        return self.write("stripe-payouts", as_csv(new)) if new else None

    def deliver_settlement(self) -> Summary | None:
        """Only this marks lines as delivered, since a file that a visitor downloads may never come back."""
        path = self.next_settlement()
        if path is None:
            return None
        summary = self.take_in(path, "settlement")
        with path.open(encoding="utf-8") as file:
            self._delivered.update(map(_identity, csv.DictReader(file)))
        return summary


def as_csv(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _identity(line: Row) -> tuple[str, str]:
    return line["balance_transaction_id"], line["automatic_payout_id"]
