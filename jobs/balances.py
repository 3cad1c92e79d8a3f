"""Keeps balances quick to read."""

from app import ledger
from jobs.framework import Job

job = Job(
    name="balances",
    description="Folds new postings into the daily totals that balances are read from.",
    every=5,
    run=lambda runtime: runtime.db.run(ledger.fold_balances),
)
