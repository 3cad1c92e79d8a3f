"""The sums of lines that reports read."""

from app.db import Tx
from app.reconciliation.booking import sums


def count_new_lines(tx: Tx) -> None:
    _add(tx, "new_sum", 1)


def count_moves(tx: Tx) -> None:
    _add(tx, sums.MOVED_NOW, 1)
    _add(tx, sums.MOVED_BEFORE, -1)
    tx.execute(
        """
        DELETE FROM settlement_total
        WHERE import_id IN (SELECT import_id FROM line_before) AND line_count = 0
        """
    )


def _add(tx: Tx, summed: str, sign: int) -> None:
    tx.execute(
        f"""
        INSERT INTO settlement_total AS total
        SELECT import_id, gateway, day, currency, type, outcome, %(sign)s * sum(line_count),
               %(sign)s * sum(gross), %(sign)s * sum(fee), %(sign)s * sum(net),
               min(first_id), max(last_id)
        FROM {summed} s GROUP BY import_id, gateway, day, currency, type, outcome
        ON CONFLICT (import_id, day, currency, type, outcome) DO UPDATE
        SET line_count = total.line_count + excluded.line_count,
            gross_minor = total.gross_minor + excluded.gross_minor,
            fee_minor = total.fee_minor + excluded.fee_minor,
            net_minor = total.net_minor + excluded.net_minor,
            first_id = least(total.first_id, excluded.first_id),
            last_id = greatest(total.last_id, excluded.last_id)
        """,
        sign=sign,
    )
