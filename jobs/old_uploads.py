"""Discards uploads that nobody imported."""

from datetime import time

from app.reconciliation.intake import uploads
from app.runtime import Runtime
from jobs.framework import Job


def discard(runtime: Runtime) -> str | None:
    discarded = runtime.db.run(uploads.discard_forgotten)
    return f"Discarded {discarded:,} {'upload' if discarded == 1 else 'uploads'}." if discarded else None


job = Job(
    name="old_uploads", description="Discards uploads that waited a week.", daily_at=time(3, 20), run=discard
)
