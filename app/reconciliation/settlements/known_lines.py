"""Lines that an earlier import booked. They are not booked again, though they may bring news."""

from app.db import Tx
from app.reconciliation import imports
from app.reconciliation.booking.placing import place
from app.reconciliation.findings import not_yet_raised
from app.reconciliation.imports import Import
from app.reconciliation.staging import index, scratch

_REFERENCES = (
    "source_ref",
    "charge_ref",
    "intent_ref",
    "stated_payment_id",
    "stated_refund_id",
    "order_id",
    "customer_minor",
    "customer_currency",
)


def set_aside(tx: Tx, source: Import) -> None:
    """Moves them from `staged_line` to `known_line`."""
    known = scratch(
        tx,
        "known_line",
        """
        WITH known AS (
            DELETE FROM staged_line s USING settlement_line l
            WHERE l.line_ref = s.line_ref AND l.gateway = s.gateway
            RETURNING s.*, l.id AS booked_id, l.import_id AS earlier_id,
                      (l.currency, l.gross_minor, l.fee_minor, l.net_minor)
                          = (s.currency, s.gross_minor, s.fee_minor, s.net_minor) AS agrees,
                      l.payout_ref IS NULL AND s.payout_ref IS NOT NULL AND l.type <> 'payout'
                          AS names_payout,
                      l.payout_ref = s.payout_ref AS same_payout
        )
        SELECT * FROM known
        """,
    )
    if known:
        tx.execute("ANALYZE staged_line")
        index(tx, "known_line", "booked_id")
        tx.execute(
            """
            INSERT INTO import_overlap
            SELECT %(id)s, earlier_id, count(*) FROM known_line GROUP BY earlier_id
            """,
            id=source.id,
        )
        imports.update(tx, source.id, updated_count=_fill_in_payouts(tx, source))
        _fill_in_references(tx)
        _question_changed_amounts(tx, source)


def _fill_in_payouts(tx: Tx, source: Import) -> int:
    return tx.execute(
        """
        UPDATE settlement_line l SET payout_ref = k.payout_ref, payout_import_id = %(id)s
        FROM known_line k WHERE l.id = k.booked_id AND k.names_payout AND k.agrees
        """,
        id=source.id,
    )


def _fill_in_references(tx: Tx) -> None:
    """The report was exported again with the columns that matching needs."""
    filled = ", ".join(f"coalesce(l.{column}, k.{column}) AS {column}" for column in _REFERENCES)
    adds_any = " OR ".join(f"l.{column} IS NULL AND k.{column} IS NOT NULL" for column in _REFERENCES)
    place(
        tx,
        f"""
        SELECT l.id, {filled} FROM waiting_line l JOIN known_line k ON k.booked_id = l.id
        WHERE k.agrees AND ({adds_any})
        """,
    )


def _question_changed_amounts(tx: Tx, source: Import) -> None:
    tx.execute(
        f"""
        INSERT INTO ticket (kind, subject, amount_minor, currency, gateway, order_id, payment_id, line_id,
                            import_id, detail, opened_at)
        SELECT 'gateway_conflict', 'line:' || l.id, abs(l.net_minor), l.currency, l.gateway, l.order_id,
               l.payment_id, l.id, %(id)s,
               jsonb_build_object(
                   'reason', format('Line %%s has other amounts in row %%s of %%s than it was booked with.',
                                    l.line_ref, k.row_number, %(name)s::text),
                   'currency', k.currency, 'gross_minor', k.gross_minor, 'fee_minor', k.fee_minor,
                   'net_minor', k.net_minor),
               %(now)s
        FROM known_line k JOIN settlement_line l ON l.id = k.booked_id
        WHERE NOT k.agrees AND {not_yet_raised("gateway_conflict", "'line:' || l.id")}
        """,
        id=source.id,
        name=source.name,
        now=tx.now,
    )
