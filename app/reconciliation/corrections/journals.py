"""Bringing a journal back in line with the capture or refund that it should record."""

from app import audit, ledger, payments, tickets
from app.db import Tx
from app.money import Money
from app.reconciliation import imports
from app.refusals import Conflict

_AGAINST = {"capture": "sales", "refund": "refunds", "refund_return": "refunds"}


class NotAMissingJournal(Conflict):
    pass


def post_missing_journal(tx: Tx, ticket_id: int) -> int:
    """Reverses the journal that disagrees, if there is one, and returns the id of the right one."""
    imports.lock(tx)
    ticket = tickets.get_ticket(tx, ticket_id)
    if ticket.kind != "missing_journal" or not ticket.is_open:
        raise NotAMissingJournal(f"Ticket {ticket_id} is not an open ticket about a missing journal.")
    payment = payments.lock_payment(tx, str(ticket.payment_id)).payment
    kind, short = ticket.detail["item"], Money(ticket.detail["short_minor"], ticket.currency)
    key = f"{kind}:{ticket.refund_id or payment.id}"
    wrong = ledger.standing_journal(tx, key)
    if wrong:
        ledger.reverse(tx, wrong.id, memo=f"Ticket {ticket_id}: it differs from its payment")
    difference = ledger.transfer(short, debit="gateway_receivable", credit=_AGAINST[kind])
    journal_id = ledger.post(
        tx,
        key,
        kind,
        _netted([*(wrong.entries if wrong else ()), *difference]),
        occurred_at=wrong.occurred_at if wrong else payment.captured_at,
        gateway=payment.gateway,
        payment_id=payment.id,
        ticket_id=ticket_id,
        corrects_id=wrong.id if wrong else None,
    )
    _add_to_open_item(tx, ticket, short, journal_id)
    tickets.close(tx, ticket_id, "The difference was posted", journal_id=journal_id)
    audit.record(tx, "journal.restored", f"journal:{journal_id}", ticket_id=ticket_id)
    return journal_id


def _netted(entries: list[ledger.Entry]) -> list[ledger.Entry]:
    by_account: dict[str, Money] = {}
    for entry in entries:
        so_far = by_account.get(entry.account)
        by_account[entry.account] = entry.amount if so_far is None else so_far + entry.amount
    return [ledger.debit(account, amount) for account, amount in by_account.items()]


def _add_to_open_item(tx: Tx, ticket: tickets.Ticket, short: Money, journal_id: int) -> None:
    tx.execute(
        """
        MERGE INTO open_item i
        USING (SELECT occurred_at FROM journal WHERE id = %(journal_id)s) posted
        ON i.payment_id = %(payment_id)s AND i.refund_id IS NOT DISTINCT FROM %(refund_id)s
          AND i.kind = %(kind)s
        WHEN MATCHED AND i.amount_minor + %(minor)s = 0 THEN DELETE
        WHEN MATCHED THEN UPDATE SET amount_minor = i.amount_minor + %(minor)s
        WHEN NOT MATCHED THEN
            INSERT (payment_id, refund_id, kind, amount_minor, currency, gateway, occurred_at, due_from)
            VALUES (%(payment_id)s, %(refund_id)s, %(kind)s, %(minor)s, %(currency)s, %(gateway)s,
                    posted.occurred_at, %(now)s)
        """,
        journal_id=journal_id,
        payment_id=ticket.payment_id,
        refund_id=ticket.refund_id,
        kind=ticket.detail["item"],
        minor=short.minor,
        currency=short.currency,
        gateway=ticket.gateway,
        now=tx.now,
    )
