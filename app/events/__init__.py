"""Events for the shop: the outbox, the feed and their delivery."""

from app.events.outbox import publish

__all__ = ["publish"]
