"""The append-only log of who did what, when and why."""

from app.audit.log import record

__all__ = ["record"]
