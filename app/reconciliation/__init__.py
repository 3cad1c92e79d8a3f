"""Settlement files against payments against the ledger."""
