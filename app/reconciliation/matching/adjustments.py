"""Rules that need only the lines: opening balances, partial captures and exchange rates."""

from app import ledger
from app.db import Tx
from app.reconciliation.booking.placing import place
from app.reconciliation.matching.identity import GROSS_IN

# Line `{0}` still has all its difference in suspense: nobody has begun to explain it.
IS_UNWORKED = """EXISTS (
    SELECT FROM ticket t
    WHERE t.subject = 'line:' || {0}.id AND t.closed_at IS NULL AND t.held_minor = {0}.rest_minor)"""


def open_earlier_lines(tx: Tx, *types: str) -> None:
    """What was settled before the books' start date is an opening balance, whoever's it was."""
    if start := ledger.calendar(tx, hold=True).start_date:
        place(
            tx,
            """
            SELECT id, 'opening' AS outcome, 'opening_balances' AS account FROM waiting_line
            WHERE type = ANY(%(types)s) AND day < %(start)s
            """,
            types=list(types),
            start=start,
        )


def pair_partial_captures(tx: Tx) -> None:
    """Some gateways settle the whole hold, and take back on another line the part that was not captured."""
    place(
        tx,
        f"""
        WITH pair AS (
            SELECT DISTINCT ON (c.id) c.id AS charge_id, l.id, c.placed_currency, c.placed_minor,
                   c.rest_minor, c.matched_by, p.captured_at
            FROM waiting_line l
            JOIN charge_line c USING (payment_id)
            JOIN payment p ON p.id = l.payment_id
            WHERE l.type = 'partial_capture_reversal' AND c.outcome = 'differs'
              AND c.account = 'gateway_receivable' AND c.rest_minor = -{GROSS_IN.format("p")}
              -- A line of the import in hand has no ticket yet.
              AND ({IS_UNWORKED.format("c")} OR NOT EXISTS (
                  SELECT FROM ticket t WHERE t.subject = 'line:' || c.id AND t.kind = 'amount_mismatch'))
            ORDER BY c.id, l.id
        )
        SELECT line.*, 'matched' AS outcome, matched_by, 'gateway_receivable' AS account, placed_currency,
               0 AS rest_minor, captured_at AS open_since
        FROM pair,
             LATERAL (VALUES (charge_id, placed_minor + rest_minor), (id, -rest_minor))
                 AS line (id, placed_minor)
        """,
    )


def compare_rates(tx: Tx) -> None:
    """A refund or dispute leaves `fx_conversion` at its charge's rate. What it cost beyond that is a loss."""
    place(
        tx,
        """
        SELECT l.id, l.gross_minor - round(
            (l.placed_minor + l.rest_minor)::numeric * c.gross_minor / (c.placed_minor + c.rest_minor)
        )::bigint AS fx_gain_minor
        FROM settlement_line l JOIN charge_line c USING (payment_id, currency, placed_currency)
        WHERE l.placed_currency <> l.currency AND l.type <> 'charge' AND l.fx_gain_minor IS NULL
          AND c.placed_minor + c.rest_minor <> 0
        """,
    )
