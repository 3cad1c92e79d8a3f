"""Matches lines in suspense with what webhooks and the sweeper have learnt since."""

from app.reconciliation.rematching import rematch
from app.runtime import Runtime
from jobs.framework import Job


def match(runtime: Runtime) -> str | None:
    matched = runtime.db.run(rematch)
    return f"Matched {matched:,} {'line' if matched == 1 else 'lines'}." if matched else None


job = Job(name="rematch", description="Tries the lines in suspense again.", every=300, run=match)
