"""Remedies that record what a person has found out. Any journal follows from the corrected fact."""

from dataclasses import replace

from app import payments, tickets
from app.db import Tx
from app.money import Money
from app.payments.disputes import DisputeStatus
from app.reconciliation import corrections
from app.reconciliation.remedies.remedy import Decision, remember


def close(tx: Tx, decision: Decision, *, resolution: str) -> None:
    tickets.close(tx, decision.ticket.id, resolution)


def assign(tx: Tx, decision: Decision) -> None:
    tickets.assign(tx, decision.ticket.id, decision.choice or None)


def link(tx: Tx, decision: Decision) -> None:
    corrections.link_line(tx, decision.line_id, decision.choice, decision.reason)


def book(tx: Tx, decision: Decision) -> None:
    corrections.book_line(tx, decision.line_id, decision.reason)


def unmatch(tx: Tx, decision: Decision) -> None:
    corrections.unmatch_line(tx, decision.line_id, decision.reason)


def post_journal(tx: Tx, decision: Decision) -> str:
    return f"journal:{corrections.post_missing_journal(tx, decision.ticket.id)}"


def take_exported_amount(tx: Tx, decision: Decision) -> None:
    ticket, export = decision.ticket, decision.ticket.detail["export"]
    tickets.close(tx, ticket.id, "Corrected to the later export")
    amount = Money(export["amount_minor"], export["currency"])
    corrections.correct_payment(
        tx, str(ticket.payment_id), amount=amount, captured=True, reason=decision.reason
    )


def never_captured(tx: Tx, decision: Decision) -> None:
    payment = payments.get_payment(tx, str(decision.ticket.payment_id))
    corrections.correct_payment(tx, payment.id, amount=payment.amount, captured=False, reason=decision.reason)


def claim_fee(tx: Tx, decision: Decision) -> None:
    """Posts nothing: the gateway's credit comes as a fee line, which would then count twice."""
    remember(tx, decision.ticket, claimed=True)
    tickets.note(tx, decision.ticket.id, f"{decision.ticket.amount} was claimed back from the gateway")


def decide_dispute(tx: Tx, decision: Decision, *, outcome: DisputeStatus) -> None:
    """An inquiry took no money, so one that is won has merely closed."""
    for dispute in payments.disputes_of_payment(tx, str(decision.ticket.payment_id)):
        if dispute.is_undecided:
            status = "closed" if (dispute.status, outcome) == ("inquiry", "won") else outcome
            payments.record_dispute(tx, replace(dispute, status=status), source=tx.actor)
    # A correction may have taken away the dispute that it was opened for.
    if tickets.get_ticket(tx, decision.ticket.id).is_open:
        tickets.close(tx, decision.ticket.id, f"The dispute was {outcome}")


def settle_unknown(tx: Tx, decision: Decision, *, moved: bool) -> str:
    ticket = decision.ticket
    return payments.settle_by_hand(
        tx, str(ticket.payment_id), ticket.refund_id, moved, decision.reason, decision.choice or None
    )
