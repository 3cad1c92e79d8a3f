"""Reversing journals, any number in one statement."""

from app.db import Tx
from app.ledger import HAND_MADE_KINDS
from app.reconciliation.staging import note_growth


def reverse_all(tx: Tx, journal_ids: str, memo: str, /, **params: object) -> None:
    """Those of the query's journals that still stand. One made by hand is its maker's to reverse."""
    count = tx.execute(
        f"""
        WITH reversal AS (
            INSERT INTO journal (key, kind, actor, occurred_at, business_day, memo, gateway, payment_id,
                                 ticket_id, reverses_id)
            SELECT 'reversal:' || id, kind, %(actor)s, occurred_at,
                   greatest(business_day, (SELECT closed_through + 1 FROM hold_books())), %(memo)s, gateway,
                   payment_id, ticket_id, id
            FROM standing_journal WHERE id IN ({journal_ids}) AND kind <> ALL(%(hand_made)s) ORDER BY id
            RETURNING id, reverses_id, business_day
        )
        INSERT INTO entry (journal_id, position, account_id, currency, direction, amount_minor, business_day)
        SELECT r.id, e.position, e.account_id, e.currency, CASE e.direction WHEN 'D' THEN 'C' ELSE 'D' END,
               e.amount_minor, r.business_day
        FROM reversal r JOIN entry e ON e.journal_id = r.reverses_id
        """,
        actor=tx.actor,
        memo=memo,
        hand_made=list(HAND_MADE_KINDS),
        **params,
    )
    # Each reversal is checked at commit, by plans that must know how many reversals there now are.
    note_growth(tx, count, "journal", "entry")
