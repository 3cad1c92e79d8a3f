"""The HTTP API. It reads requests and writes responses; `app.payments` and `app.events` do the work."""

from app.api.application import PREFIXES, create_app

__all__ = ["PREFIXES", "create_app"]
