"""Pulls each day's balance transactions and payouts from Stripe."""

from app.payments.restore import catching_up_since
from app.reconciliation.intake.pulling import pull_days, pull_payouts
from app.runtime import Runtime
from jobs.framework import Job

# A day is pulled once. Looking every hour tries a failed one again soon.
_EVERY_S = 3600


def pull(runtime: Runtime) -> str | None:
    if not runtime.has_gateway or runtime.db.run(catching_up_since):
        return None
    days, payouts = pull_days(runtime), pull_payouts(runtime)
    return f"Days pulled: {days:,}. Payouts itemized: {payouts:,}." if days or payouts else None


job = Job(
    name="stripe_pull", description="Pulls each finished day's lines from Stripe.", every=_EVERY_S, run=pull
)
