"""Keeps the event feed from growing for ever."""

from datetime import timedelta

from app import events
from app.runtime import Runtime
from app.wording import counted
from jobs.framework import Job


def prune(runtime: Runtime) -> str | None:
    removed = events.prune(runtime.db, keep=timedelta(days=runtime.settings.event_retention_days))
    return f"Removed {counted(removed, 'old event')}." if removed else None


job = Job(name="old_events", description="Removes old events that every receiver has.", every=3600, run=prune)
