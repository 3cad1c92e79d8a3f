"""Disputes, disputes won, and charges taken back."""

from app import payments, tickets
from app.db import Tx
from app.money import Money
from app.payments import Dispute, Payment
from app.payments.refund_outcomes import owed_tickets
from app.payments.transitions import open_ticket
from app.reconciliation.booking.placing import place_line
from app.reconciliation.lines import Line, MatchedBy, lines_of_payment

TYPES = ("dispute", "dispute_reversal", "charge_reversal")


def match_one_by_one(tx: Tx) -> bool:
    """Returns whether any line brought money back."""
    lines = tx.all(
        Line,
        """
        SELECT l.* FROM waiting_line l JOIN payment p ON p.id = l.payment_id
        WHERE l.type = ANY(%(types)s) AND p.status = 'captured'
        ORDER BY l.occurred_at, l.gross_minor, l.line_ref
        """,
        types=list(TYPES),
    )
    # A win that could not yet be placed gets a second turn, after its dispute.
    for line in [line for line in lines if not _match(tx, line)]:
        _match(tx, line)
    return any(line.gross_minor > 0 for line in lines)


def _match(tx: Tx, line: Line) -> bool:
    payment = payments.lock_payment(tx, str(line.payment_id)).payment
    disputed = any(
        other.type in TYPES and other.outcome == "matched" for other in lines_of_payment(tx, payment.id)
    )
    if line.gross_minor > 0 and payment.standing in ("duplicate", "late") and not disputed:
        # Its money goes back to wherever the dispute took it from, which only the dispute's line will show.
        return False
    settle_dispute(tx, line, payment, "reference" if line.source_ref or line.charge_ref else "order")
    return True


def settle_dispute(tx: Tx, line: Line, payment: Payment, matched_by: MatchedBy) -> None:
    """What was owed to the customer moves on `customer_refundable`. Only the rest is a chargeback."""
    stated = line.gross_in(payment.currency)
    owed = _owe_again(tx, payment, stated) if line.gross_minor > 0 else _take_owed(tx, payment, line)
    amount = stated or owed or line.gross
    place_line(
        tx,
        line.id,
        outcome="matched",
        matched_by=matched_by,
        payment_id=payment.id,
        account="customer_refundable" if owed else "chargebacks",
        placed_currency=amount.currency,
        placed_minor=(owed or amount).minor,
        rest_minor=(amount - owed).minor if owed else 0,
    )
    if line.type == "charge_reversal" and owed == amount:
        payments.withdraw_queued_refunds(tx, payment.id, "The charge was taken back.")
    elif amount:
        _track(tx, line, payment, abs(amount))


def _take_owed(tx: Tx, payment: Payment, line: Line) -> Money:
    """Negative, like the line. One that states no amount in the payment's currency disputes all of it."""
    stated = line.gross_in(payment.currency)
    wanted = abs(stated or payment.captured).minor if line.gross else 0
    taken = 0
    for ticket in owed_tickets(tx, payment):
        if share := min(wanted - taken, ticket.held_minor):
            resolution = "The customer's bank took it back"
            tickets.release(
                tx, ticket.id, Money(share, payment.currency), journal_id=None, resolution=resolution
            )
            taken += share
    return Money(-taken, payment.currency)


def _owe_again(tx: Tx, payment: Payment, stated: Money | None) -> Money:
    lines = lines_of_payment(tx, payment.id)
    taken = -sum(line.placed_minor for line in lines if line.account == "customer_refundable")
    owed = Money(min(taken, stated.minor if stated else taken), payment.currency)
    if owed:
        hold_for_customer(tx, payment, owed)
    return owed


def hold_for_customer(tx: Tx, payment: Payment, amount: Money) -> None:
    kinds: dict[str | None, tickets.Kind] = {"duplicate": "duplicate_charge", "late": "late_capture"}
    open_ticket(
        tx, kinds.get(payment.standing, "returned_refund"), payment, amount, held_in="customer_refundable"
    )


def _track(tx: Tx, line: Line, payment: Payment, amount: Money) -> None:
    # A reference of the charge's does not name the dispute.
    is_named = line.type != "charge_reversal" and str(line.source_ref).startswith(("dp_", "du_"))
    dispute = Dispute(
        payment.id,
        line.source_ref if is_named else None,
        "open" if line.gross_minor < 0 else "won",
        amount.minor,
        amount.currency,
        line.occurred_at,
        reason="The charge was taken back" if line.type == "charge_reversal" else None,
    )
    payments.record_dispute(tx, dispute, source=f"settlement line {line.line_ref}")
