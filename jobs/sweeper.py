"""Settles unknowns, and sends what is queued."""

from app import payments
from app.runtime import Runtime
from jobs.framework import Job


def sweep(runtime: Runtime) -> str | None:
    attempts = payments.sweep(runtime)
    return f"Checked or sent {attempts:,}." if attempts else None


job = Job(
    name="sweeper",
    description="Settles unknown charges, captures, cancels and refunds, and sends what is queued.",
    every=lambda settings: settings.sweep_every_s,
    run=sweep,
)
