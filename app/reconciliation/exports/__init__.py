"""Importing the shop's own record of payments. Imported payments are never sent, and send no events."""

from app.reconciliation.exports.importing import ExportSummary, import_payments

__all__ = ["ExportSummary", "import_payments"]
