"""Keeping the books: adjustments, the chart of accounts, the month-end close, and proof that all is well."""
