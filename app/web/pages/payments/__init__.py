"""Payments as support sees them: the list, one payment's story, and refunding it."""

from app.web.pages.payments.views import blueprint

__all__ = ["blueprint"]
