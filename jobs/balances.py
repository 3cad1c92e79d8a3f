"""Keeps balances, and counts of tickets, quick to read."""

from app import ledger
from app.db import Tx
from jobs.framework import Job


def fold(tx: Tx) -> None:
    ledger.fold_balances(tx)
    tx.execute("SELECT fold_ticket_totals()")


job = Job(
    name="balances",
    description="Folds new postings and tickets into the daily totals that pages read.",
    every=5,
    run=lambda runtime: runtime.db.run(fold),
)
