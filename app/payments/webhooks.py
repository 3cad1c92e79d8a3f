"""Webhooks from the gateway. An event's id commits with its effect, so one that fails is sent again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from app import gateways
from app.db import Tx
from app.gateways import Answered, Charge, Deadline, Event, Intent, Outcome, Payout, Refused, Session
from app.payments.evidence.findings import Finding, apply_finding, book_dispute_lines, payment_of
from app.payments.evidence.intents import contradiction
from app.payments.reading import lock_payment
from app.payments.records import Payment
from app.payments.restore import refuse_while_catching_up
from app.payments.sending.asking import GatewayUnavailable
from app.payments.transitions import change_payment, report_conflict
from app.runtime import Runtime


@dataclass
class _Report:
    """What an event comes to, once any doubt in it has been put to the gateway."""

    payment: Payment | None = None
    findings: list[Finding] = field(default_factory=list)
    # How the event itself disagreed with our record.
    conflict: str | None = None


def receive_webhook(runtime: Runtime, body: bytes, signature: str | None) -> bool:
    """Whether it changed anything. Raises `WebhookRefused`, or `Unavailable` to have it sent again."""
    if not runtime.has_gateway:
        raise gateways.WebhookRefused("Webhooks are refused until TRUEUP_STRIPE_API_KEY is set.")
    event = runtime.gateway.read_webhook(body, signature, now=runtime.db.clock())
    ask = partial(_ask, runtime, Deadline.after(runtime.settings.gateway_timeout_s))
    if event.subject in (None, "payout") or isinstance(event.snapshot, Payout):
        return runtime.db.run(partial(_apply, event=event, report=_Report()), pipelined=True)
    found = event.snapshot or ask(event.subject, event.subject_ref)
    with runtime.db.transaction() as tx:
        if tx.value("SELECT true FROM webhook WHERE event_ref = %(ref)s", ref=event.ref):
            return False
        payment = payment_of(tx, runtime.gateway.name, found) if found else None
    report = _verified(payment, found, ask) if payment and found else _Report(None, [found] if found else [])
    return runtime.db.run(partial(_apply, event=event, report=report), pipelined=True)


def _verified(payment: Payment, found: Finding, ask: Callable[[str, str | None], Finding | None]) -> _Report:
    conflict = contradiction(payment, found) if isinstance(found, Intent | Session) else None
    findings: list[Finding | None]
    if isinstance(found, Intent | Session) and conflict:
        findings = [ask("intent" if isinstance(found, Intent) else "session", found.ref)]
    elif payment.status == "captured" or isinstance(found, Charge):
        findings = [found]
    elif isinstance(found, gateways.Refund | gateways.Dispute):
        # It has overtaken the news of the capture.
        findings = [ask("intent", found.intent_ref), found]
    elif payment.session_ref and not (isinstance(found, Intent) and found.status == "captured"):
        # A hosted page takes one card after another, so an event may be about an earlier try.
        findings = [ask("session", payment.session_ref)]
    else:
        findings = [found]
    return _Report(payment, [finding for finding in findings if finding], conflict)


def _ask(runtime: Runtime, deadline: Deadline, subject: str | None, ref: str | None) -> Finding | None:
    """None if the gateway knows no such thing."""
    gateway = runtime.gateway
    look_ups: Mapping[str | None, Callable[[str, Deadline], Outcome[Any]]] = {
        "intent": gateway.get_intent,
        "session": gateway.get_session,
        "charge": gateway.get_charge,
        "refund": gateway.get_refund,
        "dispute": gateway.get_dispute,
    }
    if ref is None:
        return None
    outcome = look_ups[subject](ref, deadline)
    if isinstance(outcome, Answered):
        found: Finding | None = outcome.value
        return found
    if isinstance(outcome, Refused) and outcome.missing:
        return None
    raise GatewayUnavailable(f"The gateway did not answer about {ref}. Send this event again.")


def _apply(tx: Tx, event: Event, report: _Report) -> bool:
    refuse_while_catching_up(tx)
    # A second delivery at the same moment waits here for the first, and then finds its row.
    if not tx.execute(
        """
        INSERT INTO webhook (event_ref, type, payment_id, received_at, applied)
        VALUES (%(ref)s, %(type)s, %(payment_id)s, %(now)s, false) ON CONFLICT DO NOTHING
        """,
        ref=event.ref,
        type=event.type,
        payment_id=report.payment and report.payment.id,
        now=tx.now,
    ):
        return False
    for found in report.findings:
        if isinstance(found, gateways.Dispute):
            book_dispute_lines(tx, found)
    if report.payment is None:
        return False
    for found in report.findings:
        order = lock_payment(tx, report.payment.id)
        _note_card(tx, apply_finding(tx, order, found, seen_at=min(event.created_at, tx.now)), found)
    if report.conflict:
        report_conflict(tx, report.payment, report.payment.amount, f"Event {event.ref}: {report.conflict}")
    return _mark_if_applied(tx, event, report.payment)


def _note_card(tx: Tx, payment: Payment, found: Finding) -> None:
    """An intent's event does not name the card, and its charge's does."""
    if isinstance(found, Charge) and found.status == "succeeded" and payment.card_last4 is None:
        change_payment(tx, replace(payment, card_last4=found.card_last4), None)


def _mark_if_applied(tx: Tx, event: Event, payment: Payment) -> bool:
    """It was, if this transaction has added to the payment's timeline."""
    return bool(
        tx.execute(
            """
            UPDATE webhook SET applied = true
            WHERE event_ref = %(ref)s
              AND EXISTS (
                  SELECT FROM timeline WHERE payment_id = %(payment_id)s AND xmin = pg_current_xact_id()::xid)
            """,
            ref=event.ref,
            payment_id=payment.id,
        )
    )
