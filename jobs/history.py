"""Keeps the record of background work from growing for ever."""

from app import tasks
from app.runtime import Runtime
from jobs.framework import Job, records


def prune(runtime: Runtime) -> str | None:
    runs, finished = runtime.db.run(records.prune), runtime.db.run(tasks.prune)
    return f"Removed {runs:,} old runs and {finished:,} finished tasks." if runs or finished else None


job = Job(name="history", description="Removes old job runs and finished tasks.", every=600, run=prune)
