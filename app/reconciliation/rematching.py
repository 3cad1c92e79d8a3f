"""Trying the lines in suspense again, so that the order in which facts arrive makes no difference."""

from app.db import Tx
from app.reconciliation import missing_settlements
from app.reconciliation.booking.placing import place, restating
from app.reconciliation.matching import adjustments, bulk_refunds, charges, disputes, duplicates, refunds
from app.reconciliation.matching.identity import PAYMENT_OF_FOLLOW_UP
from app.reconciliation.matching.releasing import release


def rematch(tx: Tx) -> int:
    """Returns how many lines have left suspense."""
    with restating(tx):
        apply_rules(tx)
        matched: int = tx.value(
            """
            SELECT count(*) FROM line_before was JOIN settlement_line l USING (id)
            WHERE was.outcome IN ('unmatched', 'differs') AND l.outcome IN ('matched', 'opening')
            """
        )
    missing_settlements.close_settled(tx)
    return matched


def apply_rules(tx: Tx) -> None:
    """Charges come first, because they decide what a refund or a dispute is taken from."""
    _release_short_refunds(tx)
    waiting = set(tx.column("SELECT DISTINCT type FROM waiting_line"))
    if "charge" in waiting:
        charges.match_in_bulk(tx)
        adjustments.open_earlier_lines(tx, "charge")
        charges.match_one_by_one(tx)
    duplicates.confirm_suspected(tx)
    duplicates.regrade_late_captures(tx)
    if waiting - {"charge"}:
        _find_payments(tx)
        adjustments.pair_partial_captures(tx)
        bulk_refunds.match(tx)
        adjustments.open_earlier_lines(tx, "refund", "refund_return", "partial_capture_reversal")
        refunds.match_one_by_one(tx)
        if disputes.match_one_by_one(tx):
            # What was won is owed again, and a refund in the same file may have paid it.
            refunds.match_one_by_one(tx)
    adjustments.compare_rates(tx)


def apply_rules_after(tx: Tx, line_id: int) -> None:
    """Placing one line is news only to lines of its charge or order, so thousands can be placed in turn."""
    concerns_others = tx.value(
        """
        SELECT true FROM settlement_line placed JOIN payment p ON p.id = placed.payment_id, waiting_line l
        WHERE placed.id = %(id)s AND (
            ARRAY[l.source_ref, l.charge_ref, l.intent_ref]
                && ARRAY[placed.source_ref, placed.charge_ref, placed.intent_ref]
            OR p.id IN (l.payment_id, l.stated_payment_id) OR l.order_id = p.order_id)
        LIMIT 1
        """,
        id=line_id,
    )
    if concerns_others:
        apply_rules(tx)
    else:
        duplicates.confirm_suspected(tx)
        adjustments.compare_rates(tx)


def _find_payments(tx: Tx) -> None:
    place(
        tx,
        f"""
        SELECT l.id, found.payment_id
        FROM waiting_line l LEFT JOIN LATERAL {PAYMENT_OF_FOLLOW_UP} found ON true
        WHERE l.type <> 'charge' AND l.payment_id IS DISTINCT FROM found.payment_id
        """,
    )


def _release_short_refunds(tx: Tx) -> None:
    """A line exceeded what the export showed as refunded, and a later export shows more."""
    short = tx.column(
        f"""
        SELECT l.id FROM settlement_line l
        WHERE l.outcome = 'differs' AND l.type = 'refund' AND l.rest_minor < 0 AND l.matched_by = 'amount'
          AND {adjustments.IS_UNWORKED.format("l")}
          AND EXISTS (
              SELECT FROM open_item i JOIN refund r ON r.id = i.refund_id
              WHERE i.payment_id = l.payment_id AND i.kind = 'refund' AND r.origin = 'import')
        """
    )
    if short:
        release(tx, "SELECT * FROM settlement_line WHERE id = ANY(%(ids)s)", ids=short)
