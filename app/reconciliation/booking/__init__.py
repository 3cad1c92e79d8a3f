"""Keeps the ledger, the tickets and the totals in step with where each line's money sits."""
