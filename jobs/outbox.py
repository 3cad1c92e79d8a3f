"""Delivers events to the shop."""

from app import events
from app.runtime import Runtime
from jobs.framework import Job


def deliver(runtime: Runtime) -> str | None:
    accepted = events.relay(runtime.db, runtime.stopping)
    return f"Delivered {accepted:,} {'event' if accepted == 1 else 'events'}." if accepted else None


job = Job(name="outbox", description="Delivers events to their receivers.", every=1, run=deliver)
