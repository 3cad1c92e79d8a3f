"""The whole ledger, for another system to read."""

from app.db import Database
from app.refusals import Invalid
from app.reports.exporting import Chunks, export
from app.reports.ledger_export.general_ledger import write_by_day, write_entries
from app.reports.ledger_export.hledger import write_hledger
from app.reports.scope import Scope

_WRITERS = {("hledger", False): write_hledger, ("csv", False): write_entries, ("csv", True): write_by_day}


class UnknownLedgerFormat(Invalid):
    pass


def export_ledger(db: Database, actor: str, scope: Scope, form: str, *, by_day: bool = False) -> Chunks:
    if not (write := _WRITERS.get((form, by_day))):
        raise UnknownLedgerFormat("The ledger comes as hledger or csv, and only csv comes by day.")
    rows = "days" if by_day else "entries"
    return export(db, actor, lambda tx: write(tx, scope), "ledger:journals", scope, format=form, rows=rows)
