"""Trueup: a payment service, a double-entry ledger and a settlement reconciler."""
