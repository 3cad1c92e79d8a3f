"""Importing a settlement file: each line is kept, matched and booked once."""

from app.reconciliation.settlements.importing import import_settlement
from app.reconciliation.settlements.summary import SettlementSummary

__all__ = ["SettlementSummary", "import_settlement"]
