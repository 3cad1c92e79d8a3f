"""Correcting the books through their source, so that the tie-outs hold and the fact can be posted again."""

from app.reconciliation.corrections.journals import post_missing_journal
from app.reconciliation.corrections.matches import book_line, link_line, unmatch_line
from app.reconciliation.corrections.records import correct_payment
from app.reconciliation.corrections.start_date import set_start_date
from app.reconciliation.corrections.undoing import undo_import

__all__ = [
    "book_line",
    "correct_payment",
    "link_line",
    "post_missing_journal",
    "set_start_date",
    "undo_import",
    "unmatch_line",
]
