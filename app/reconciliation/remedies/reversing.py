"""Taking a remedy back: its journal is reversed, and a new ticket asks the question again."""

from app import audit, ledger, payments, tickets
from app.db import Tx
from app.ledger import Journal
from app.money import Money
from app.reconciliation.booking.placing import place_line, restating
from app.reconciliation.lines import get_line, lines_of_payment
from app.reconciliation.remedies.moves import MOVE_KIND, WRITE_OFF_KIND
from app.refusals import Conflict
from app.tickets import Ticket


class NotARemedy(Conflict):
    pass


class WriteOffRecovered(Conflict):
    pass


def reverse_remedy(tx: Tx, journal_id: int, reason: str) -> Ticket:
    """Returns the new ticket."""
    with restating(tx):
        journal = ledger.get_journal(tx, journal_id)
        if journal.kind not in (MOVE_KIND, WRITE_OFF_KIND) or journal.ticket_id is None:
            raise NotARemedy(f"Journal {journal_id} did not write off or move a ticket's money.")
        closed = tickets.get_ticket(tx, journal.ticket_id)
        ledger.reverse(tx, journal_id, memo=f"Ticket {closed.id}: its remedy was taken back")
        put_back = _hold_again if journal.kind == MOVE_KIND else _await_again
        reopened = put_back(tx, closed, journal)
    tickets.note(tx, closed.id, f"Journal {journal_id} was reversed. It goes on as ticket {reopened.id}")
    tickets.note(tx, reopened.id, f"Opened again from ticket {closed.id}: {reason}")
    audit.record(tx, "remedy.reversed", f"journal:{journal_id}", reason=reason, ticket_id=reopened.id)
    return reopened


def _hold_again(tx: Tx, closed: Ticket, journal: Journal) -> Ticket:
    if closed.held_in == "customer_refundable":
        payments.lock_payment(tx, str(closed.payment_id))
    if closed.line_id and closed.subject == f"line:{closed.line_id}":
        line = get_line(tx, closed.line_id)
        if line.outcome == "explained":
            place_line(tx, line.id, outcome="duplicate" if closed.kind == "duplicate_line" else "unmatched")
    return _reopen(tx, closed, _debited(journal, str(closed.held_in)))


def _await_again(tx: Tx, closed: Ticket, journal: Journal) -> Ticket:
    for line in lines_of_payment(tx, str(closed.payment_id)):
        if (line.account, line.refund_id) == ("write_offs", closed.refund_id):
            raise WriteOffRecovered(
                f"Line {line.line_ref} has settled it since, and made the write-off good."
            )
    amount = _debited(journal, "write_offs")
    tx.execute(
        """
        INSERT INTO open_item (kind, payment_id, refund_id, amount_minor, currency, gateway, occurred_at)
        SELECT %(kind)s, p.id, r.id, %(minor)s, p.currency, p.gateway, coalesce(r.succeeded_at, p.captured_at)
        FROM payment p LEFT JOIN refund r ON r.id = %(refund_id)s WHERE p.id = %(payment_id)s
        """,
        kind=journal.key.rpartition(":")[2],
        payment_id=closed.payment_id,
        refund_id=closed.refund_id,
        minor=amount.minor,
    )
    return _reopen(tx, closed, abs(amount))


def _debited(journal: Journal, account: str) -> Money:
    return next(entry.amount for entry in journal.entries if entry.account == account)


def _reopen(tx: Tx, closed: Ticket, amount: Money) -> Ticket:
    reopened = tickets.open_ticket(
        tx,
        closed.kind,
        closed.subject,
        amount,
        held_in=closed.held_in,
        gateway=closed.gateway,
        order_id=closed.order_id,
        payment_id=closed.payment_id,
        refund_id=closed.refund_id,
        line_id=closed.line_id,
        import_id=closed.import_id,
        detail=closed.detail,
    )
    # Only what a ticket holds has a sign.
    tx.execute("UPDATE ticket SET amount_minor = abs(amount_minor) WHERE id = %(id)s", id=reopened.id)
    return reopened
