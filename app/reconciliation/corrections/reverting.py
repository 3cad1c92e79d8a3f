"""Putting payments back as they stood, by reversing what has been posted for them since."""

from app import payments
from app.db import Tx
from app.money import Money
from app.reconciliation.booking.reversing import reverse_all
from app.reconciliation.findings import close_where
from app.reconciliation.matching.disputes import hold_for_customer
from app.reconciliation.matching.releasing import release
from app.reconciliation.staging import index, scratch
from app.refusals import Conflict

# The columns of `payment_change` that a query given to `revert` has.
STATE = "payment_id, payment, refunds, aliases, last_journal_id"

_THEIRS = "payment_id IN (SELECT payment_id FROM reverted)"

# Each journal of a reverted payment. Those on a line's ticket are the line's.
_JOURNALS = """(
    SELECT r.payment_id, j.id, r.last_journal_id
    FROM reverted r JOIN journal j ON j.key = 'capture:' || r.payment_id
    UNION ALL
    SELECT r.payment_id, j.id, r.last_journal_id
    FROM reverted r JOIN journal j USING (payment_id)
    WHERE j.kind <> 'capture' AND j.ticket_id IS NULL
    UNION ALL
    -- A write-off took away an open item, and all of those are about to be put back.
    SELECT r.payment_id, j.id, CASE t.kind WHEN 'missing_settlement' THEN 0 ELSE r.last_journal_id END
    FROM reverted r JOIN ticket t USING (payment_id) JOIN journal j ON j.ticket_id = t.id
    WHERE j.kind <> 'capture' AND NOT starts_with(t.subject, 'line:')
)"""


class HasLedToRefund(Conflict):
    pass


def revert(tx: Tx, states: str, memo: str, /, **params: object) -> None:
    """Inside `restating`. Their lines go back to suspense, for the rules to place again."""
    earliest = f"SELECT DISTINCT ON (payment_id) * FROM ({states}) state ORDER BY payment_id, last_journal_id"
    if not scratch(tx, "reverted", earliest, **params):
        return
    index(tx, "reverted", "payment_id")
    tx.execute(
        """
        SELECT count(*) FROM (
            SELECT FROM payment WHERE id IN (SELECT payment_id FROM reverted) ORDER BY id FOR UPDATE
        ) locked
        """
    )
    _refuse_if_refunded(tx)
    release(tx, f"SELECT * FROM settlement_line WHERE {_THEIRS}")
    reverse_all(tx, f"SELECT id FROM {_JOURNALS} j WHERE id > last_journal_id", memo)
    close_where(
        tx,
        f"""t.{_THEIRS} AND NOT starts_with(t.subject, 'line:') AND (
            t.held_in IS NOT NULL OR t.payment_id IN (
                SELECT payment_id FROM reverted WHERE payment ->> 'status' IS DISTINCT FROM 'captured'))""",
        memo,
    )
    _restore_rows(tx)
    _rebuild_open_items(tx)
    _hold_what_is_owed(tx)


def _refuse_if_refunded(tx: Tx) -> None:
    for refund in tx.rows(
        """
        SELECT f.id, f.payment_id FROM reverted r JOIN refund f USING (payment_id)
        WHERE f.origin = 'trueup' AND f.status IS DISTINCT FROM r.refunds ->> f.id
          AND (f.status <> 'failed' OR f.sent_at IS NOT NULL)
        LIMIT 1
        """
    ):
        raise HasLedToRefund(
            f"That cannot be undone: Trueup has since refunded payment {refund.payment_id}, as {refund.id}."
        )


def _restore_rows(tx: Tx) -> None:
    tx.execute(
        f"""
        DELETE FROM refund f USING reverted r WHERE f.payment_id = r.payment_id AND NOT r.refunds ? f.id;

        UPDATE refund f SET status = r.refunds ->> f.id FROM reverted r
        WHERE f.payment_id = r.payment_id AND f.origin <> 'trueup' AND f.status <> r.refunds ->> f.id;

        DELETE FROM payment_alias a USING reverted r
        WHERE a.payment_id = r.payment_id AND a.alias <> ALL(r.aliases);

        DELETE FROM payment_change c USING reverted r
        WHERE c.payment_id = r.payment_id AND c.last_journal_id >= r.last_journal_id
          AND c.line_id IS NOT NULL;

        DELETE FROM open_item WHERE {_THEIRS};

        DELETE FROM payment p USING reverted r WHERE p.id = r.payment_id AND r.payment IS NULL;

        UPDATE payment p
        SET (origin, status, standing, amount_minor, captured_minor,
             refunded_minor, currency, captured_at, order_id, gateway,
             charge_ref, intent_ref, customer, card_last4)
          = (was.origin, was.status, was.standing, was.amount_minor, was.captured_minor,
             was.refunded_minor, was.currency, was.captured_at, was.order_id, was.gateway,
             was.charge_ref, was.intent_ref, was.customer, was.card_last4)
        FROM reverted r, jsonb_populate_record(NULL::payment, r.payment) was
        WHERE p.id = r.payment_id;
        """
    )


def _rebuild_open_items(tx: Tx) -> None:
    """With no line left, each capture and refund that stands in the ledger is open."""
    tx.execute(
        f"""
        INSERT INTO open_item (kind, payment_id, refund_id, amount_minor, currency, gateway, occurred_at)
        SELECT j.kind, theirs.payment_id,
               CASE WHEN j.kind <> 'capture' THEN substr(j.key, length(j.kind) + 2) END,
               e.signed_minor, e.currency, j.gateway, j.occurred_at
        FROM {_JOURNALS} theirs JOIN standing_journal j USING (id) JOIN signed_entry e ON e.journal_id = j.id
        WHERE j.kind IN ('capture', 'refund', 'refund_return') AND e.code = 'gateway_receivable'
        """
    )


def _hold_what_is_owed(tx: Tx) -> None:
    owed = tx.rows(
        f"""
        SELECT theirs.payment_id, -sum(e.signed_minor)::bigint AS minor, e.currency
        FROM {_JOURNALS} theirs JOIN standing_journal j USING (id) JOIN signed_entry e ON e.journal_id = j.id
        WHERE e.code = 'customer_refundable' AND j.kind NOT IN ('manual', 'opening')
        GROUP BY theirs.payment_id, e.currency HAVING sum(e.signed_minor) <> 0
        """
    )
    for payment_id, minor, currency in owed:
        hold_for_customer(tx, payments.get_payment(tx, payment_id), Money(minor, currency))
