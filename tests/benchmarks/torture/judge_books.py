"""The claims about money. The run's currencies have the same units at Stripe as in ISO 4217."""

from collections import Counter

_FAIR_TICKETS = ("stuck_unknown", "returned_refund")


def equal_the_gateway(seen):
    """Only a webhook or the file tells that the bank sent a refund back, so that may be unheard yet."""
    unheard = [
        refund
        for refund in seen.gateway_refunds
        if refund["status"] == "failed" and _status_here(seen, refund) == "succeeded"
    ]
    yield from _captures_agree(seen)
    yield from _refunds_agree(seen, [refund for refund in seen.gateway_refunds if refund not in unheard])
    captured, refunded = _captured(seen), _refunded(seen) + _total(unheard, "amount")
    yield from _balance_is(seen, ["gateway_receivable"], captured - refunded)
    yield from _balance_is(seen, ["sales"], captured, sign=-1)
    yield from _balance_is(seen, ["refunds", "customer_refundable"], refunded)
    yield from _tickets_are_fair(seen)


def reconcile(seen):
    yield from seen.refusals
    yield from _captures_agree(seen)
    yield from _refunds_agree(seen, seen.gateway_refunds)
    yield from _balance_is(seen, ["gateway_balance"], _total(seen.lines, "net"))
    yield from _balance_is(seen, ["gateway_fees"], _total(seen.lines, "fee"))
    yield from _balance_is(seen, ["sales"], _captured(seen), sign=-1)
    yield from _balance_is(seen, ["refunds", "customer_refundable"], _refunded(seen))
    for account in ("gateway_receivable", "suspense"):
        yield from _balance_is(seen, [account], Counter())
    yield from _tickets_are_fair(seen)


def _captures_agree(seen):
    there = {
        (
            charge["metadata"]["payment_id"],
            charge["id"],
            charge["amount_captured"],
            charge["currency"].upper(),
        )
        for charge in seen.charges
    }
    here = {
        (row.id, row.charge_ref, row.captured_minor, row.currency)
        for row in seen.payments.values()
        if row.status == "captured"
    }
    yield from (f"Only the gateway has the capture {capture}" for capture in there - here)
    yield from (f"Only Trueup has the capture {capture}" for capture in here - there)


def _refunds_agree(seen, gateway_refunds):
    for refund in gateway_refunds:
        row = seen.refunds.get(refund["metadata"]["refund_id"])
        if row is None or (row.refund_ref, row.amount_minor) != (refund["id"], refund["amount"]):
            yield f"Only the gateway has the refund {refund['id']} of {refund['amount']}"
        elif row.status != ("returned" if "failure_balance_transaction" in refund else refund["status"]):
            yield f"{row.id} is {row.status}, and {refund['status']} at the gateway"
    made = {refund["id"] for refund in seen.gateway_refunds}
    for row in seen.refunds.values():
        if row.status in ("succeeded", "returned") and row.refund_ref not in made:
            yield f"Only Trueup has the refund {row.id}"


def _tickets_are_fair(seen):
    for ticket in seen.tickets:
        if ticket.kind not in _FAIR_TICKETS or ticket.refund_id is None:
            yield f"A {ticket.kind} ticket is open on {ticket.subject}: {ticket.detail}"


def _balance_is(seen, accounts, expected, *, sign=1):
    for currency in sorted({currency for _, currency in seen.balances} | set(expected)):
        balance = sign * sum(seen.balances[account, currency] for account in accounts)
        if balance != expected[currency]:
            yield f"{' less '.join(accounts)} is {balance} in {currency}, not {expected[currency]}"


def _status_here(seen, refund):
    return getattr(seen.refunds.get(refund["metadata"]["refund_id"]), "status", None)


def _captured(seen):
    return _total(seen.charges, "amount_captured")


def _refunded(seen):
    return _total([refund for refund in seen.gateway_refunds if refund["status"] == "succeeded"], "amount")


def _total(records, field):
    totals = Counter()
    for record in records:
        totals[record["currency"].upper()] += record[field]
    return totals
