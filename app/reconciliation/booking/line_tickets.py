"""Whatever a line leaves in suspense, a ticket holds."""

from app.db import Tx
from app.reconciliation.findings import close_where
from app.reconciliation.imports import Import
from app.reconciliation.staging import index, note_growth, scratch
from app.refusals import Conflict

# Ticket `t` holds part of its line's gross. Another may hold what the line fails to add up by.
HOLDS_GROSS = "t.held_in = 'suspense' AND t.subject = 'line:' || t.line_id"


class TicketChangedMeanwhile(Conflict):
    pass


def _tickets_for(lines: str) -> str:
    return f"""
        SELECT id AS line_id, 'line:' || id AS subject, import_id, gateway, order_id, payment_id, refund_id,
               placed_currency AS currency,
               CASE outcome WHEN 'differs' THEN rest_minor ELSE placed_minor END AS held_minor,
               CASE
                   WHEN outcome = 'duplicate' THEN 'duplicate_line'
                   WHEN outcome = 'differs' THEN 'amount_mismatch'
                   WHEN type IN ('refund', 'refund_return') THEN 'unrecorded_refund'
                   WHEN type IN ('dispute', 'dispute_reversal', 'charge_reversal') THEN 'dispute'
                   WHEN type = 'unknown' THEN 'unclassified_line'
                   WHEN payment_id IS NULL THEN 'missing_payment'
                   -- Its payment is known, and the two amounts cannot be compared.
                   ELSE 'amount_mismatch'
               END AS kind
        FROM {lines} AND outcome IN ('differs', 'duplicate', 'unmatched')
    """


def open_for_new_lines(tx: Tx, source: Import) -> None:
    lines = "settlement_line WHERE id BETWEEN %(first)s AND %(last)s"
    span = {"first": source.first_line_id, "last": source.last_line_id}
    _open(tx, f"({_tickets_for(lines)})", **span)
    tx.execute(
        f"""
        INSERT INTO ticket (kind, subject, amount_minor, currency, held_in, held_minor, gateway, order_id,
                            payment_id, line_id, import_id, detail, opened_at)
        SELECT 'amount_mismatch', 'line:' || id || ':sum', abs(net_minor + fee_minor - gross_minor), currency,
               'suspense', net_minor + fee_minor - gross_minor, gateway, order_id, payment_id, id, import_id,
               '{{"reason": "does_not_add_up"}}', %(now)s
        FROM {lines} AND net_minor + fee_minor <> gross_minor
        """,
        now=tx.now,
        **span,
    )


def follow_moves(tx: Tx) -> None:
    """A ticket stays open, with its owner and its comments, if its line still needs just that ticket."""
    scratch(tx, "needed", _tickets_for("settlement_line WHERE id IN (SELECT id FROM line_before)"))
    index(tx, "needed", "subject")
    _refuse_if_worked_meanwhile(tx)
    close_where(
        tx,
        f"""{HOLDS_GROSS} AND t.line_id IN (SELECT id FROM line_before) AND NOT EXISTS (
            SELECT FROM needed n
            WHERE (n.subject, n.kind, n.held_minor, n.currency)
                = (t.subject, t.kind, t.held_minor, t.currency))""",
    )
    still_open = "t.subject = n.subject AND t.kind = n.kind AND t.closed_at IS NULL"
    tx.execute(
        f"""
        UPDATE ticket t
        SET payment_id = n.payment_id,
            order_id = coalesce(n.order_id, (SELECT order_id FROM payment WHERE id = n.payment_id))
        FROM needed n WHERE {still_open}
        """
    )
    _open(tx, f"(SELECT * FROM needed n WHERE NOT EXISTS (SELECT FROM ticket t WHERE {still_open}))")


def _refuse_if_worked_meanwhile(tx: Tx) -> None:
    """Otherwise a remedy and a match could each take the same money out of suspense."""
    worked = tx.value(
        f"""
        WITH intact AS (
            SELECT l.id FROM line_before l JOIN ticket t ON t.line_id = l.id
            WHERE {HOLDS_GROSS} AND t.closed_at IS NULL AND t.held_minor = l.gross_minor
            FOR NO KEY UPDATE OF t
        )
        SELECT id FROM line_before WHERE outcome IN ('unmatched', 'duplicate') EXCEPT SELECT id FROM intact
        """
    )
    if worked:
        raise TicketChangedMeanwhile(f"Someone has just worked the ticket of line {worked}. Try again.")


def _open(tx: Tx, wanted: str, **params: object) -> None:
    opened = tx.execute(
        f"""
        INSERT INTO ticket (kind, subject, amount_minor, currency, held_in, held_minor, gateway, order_id,
                            payment_id, refund_id, line_id, import_id, opened_at)
        SELECT w.kind, w.subject, abs(w.held_minor), w.currency, 'suspense', w.held_minor, w.gateway,
               coalesce(w.order_id, (SELECT order_id FROM payment WHERE id = w.payment_id)),
               w.payment_id, w.refund_id, w.line_id, w.import_id, %(now)s
        FROM {wanted} w ORDER BY w.line_id
        """,
        now=tx.now,
        **params,
    )
    note_growth(tx, opened, "ticket")
