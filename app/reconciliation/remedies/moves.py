"""Remedies that post a journal of their own."""

from app import ledger, tickets
from app.db import Tx
from app.money import Money
from app.reconciliation.lines import get_line
from app.reconciliation.remedies.remedy import Decision
from app.refusals import Conflict, Invalid
from app.tickets import Ticket

MOVE_KIND = "remedy"
WRITE_OFF_KIND = "write_off"
# Each equals a list of tickets or open items, to which money moved there would not belong.
_TIED_OUT = ("suspense", "customer_refundable", "gateway_receivable")


class AccountNotAllowed(Invalid):
    pass


class NothingToWriteOff(Conflict):
    pass


def allowed_accounts(tx: Tx) -> dict[str, str]:
    """Names by code."""
    query = "SELECT code, name FROM chart_account WHERE retired_at IS NULL ORDER BY name"
    return {code: name for code, name in tx.rows(query) if code not in _TIED_OUT}


def account_name(tx: Tx, code: str) -> str:
    name = allowed_accounts(tx).get(code)
    if name is None:
        raise AccountNotAllowed("Choose an account that is in use, and that no tie-out covers.")
    return name


def move(tx: Tx, decision: Decision, *, to: str, resolution: str) -> str | None:
    """Moves all that the ticket still holds, which closes it."""
    ticket = decision.ticket
    if not (ticket.held_in and ticket.held):
        tickets.close(tx, ticket.id, resolution)
        return None
    entries = ledger.transfer(ticket.held, debit=ticket.held_in, credit=to)
    journal_id = _post(tx, ticket, f"{MOVE_KIND}:{ticket.id}", MOVE_KIND, entries, resolution)
    tickets.release(tx, ticket.id, ticket.held, journal_id=journal_id, resolution=resolution)
    return f"journal:{journal_id}"


def move_to_chosen(tx: Tx, decision: Decision) -> str | None:
    return move(tx, decision, to=decision.choice, resolution=f"Booked to {account_name(tx, decision.choice)}")


def adjust(tx: Tx, decision: Decision) -> str | None:
    """Takes the line's word for the amount."""
    is_refund = get_line(tx, decision.line_id).type.startswith("refund")
    return move(tx, decision, to="refunds" if is_refund else "sales", resolution="Adjusted to the line")


def write_off_unsettled(tx: Tx, decision: Decision) -> str:
    """A line that turns up after all is credited to `write_offs`."""
    ticket = decision.ticket
    items = tx.rows(
        """
        DELETE FROM open_item
        WHERE payment_id = %(payment_id)s AND refund_id IS NOT DISTINCT FROM %(refund_id)s
          AND (amount_minor < 0) = (kind = 'refund')
        RETURNING kind, amount_minor, currency
        """,
        payment_id=ticket.payment_id,
        refund_id=ticket.refund_id,
    )
    if not items:
        raise NothingToWriteOff(f"What ticket {ticket.id} waits for has been settled since.")
    for kind, minor, currency in sorted(items):
        entries = ledger.transfer(Money(minor, currency), debit="write_offs", credit="gateway_receivable")
        key = f"{WRITE_OFF_KIND}:{ticket.id}:{kind}"
        journal_id = _post(tx, ticket, key, WRITE_OFF_KIND, entries, "Written off")
    tickets.close(tx, ticket.id, "Written off", journal_id=journal_id)
    return f"journal:{journal_id}"


def _post(tx: Tx, ticket: Ticket, key: str, kind: str, entries: list[ledger.Entry], words: str) -> int:
    # Explaining a line says what its money was all along, so its month should not close with it in suspense.
    line = get_line(tx, ticket.line_id) if ticket.line_id and ticket.held_in == "suspense" else None
    return ledger.post(
        tx,
        key,
        kind,
        sorted(entries, key=lambda entry: entry.amount.minor < 0),
        occurred_at=line.occurred_at if line else None,
        memo=f"Ticket {ticket.id}: {words}",
        gateway=ticket.gateway,
        # A journal on a line's ticket is the line's, and stays when its payment is corrected.
        payment_id=None if ticket.line_id else ticket.payment_id,
        ticket_id=ticket.id,
    )
