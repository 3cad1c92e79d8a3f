"""Whether the gateway holds enough to pay a set of refunds."""

from collections.abc import Sequence

from app import ledger
from app.gateways import Answered, Deadline
from app.money import Money
from app.runtime import Runtime


def funding_warning(runtime: Runtime, totals: Sequence[Money]) -> str | None:
    outcome = runtime.gateway.get_balance(Deadline.after(runtime.settings.gateway_timeout_s))
    if isinstance(outcome, Answered):
        source, funds = "The gateway had only {} available", list(outcome.value.available)
    else:
        source = "The gateway did not give its balance. The books had only {} there"
        with runtime.db.snapshot() as tx:
            funds = [each.amount for each in ledger.balances(tx) if each.code == "gateway_balance"]
    minor_by_currency = {each.currency: each.minor for each in funds}
    short = [
        f"{Money(minor_by_currency.get(total.currency, 0), total.currency)} of {total}"
        for total in totals
        if minor_by_currency.get(total.currency, 0) < total.minor
    ]
    if not short:
        return None
    return (
        f"{source.format(' and '.join(short))} when this was asked for. "
        "Top the balance up first, or refunds may be delayed or refused."
    )
