"""Proof that the books are sound, recomputed from the entries."""

from app.books.verification.result import Outcome, Verification, last_verification
from app.books.verification.running import verify

__all__ = ["Outcome", "Verification", "last_verification", "verify"]
