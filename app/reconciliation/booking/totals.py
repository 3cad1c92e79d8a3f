"""The sums of lines that reports read."""

from app.db import Tx
from app.reconciliation.imports import Import


def count_new_lines(tx: Tx, source: Import) -> None:
    lines = "settlement_line WHERE id BETWEEN %(first)s AND %(last)s"
    _add(tx, lines, 1, first=source.first_line_id, last=source.last_line_id)


def count_moves(tx: Tx) -> None:
    _add(tx, "settlement_line WHERE id IN (SELECT id FROM line_before)", 1)
    _add(tx, "line_before", -1)
    tx.execute(
        """
        DELETE FROM settlement_total
        WHERE import_id IN (SELECT import_id FROM line_before) AND line_count = 0
        """
    )


def _add(tx: Tx, lines: str, sign: int, **params: object) -> None:
    tx.execute(
        f"""
        INSERT INTO settlement_total AS total
        SELECT import_id, gateway, day, currency, type, outcome, %(sign)s * count(*),
               %(sign)s * sum(gross_minor), %(sign)s * sum(fee_minor), %(sign)s * sum(net_minor),
               min(id), max(id)
        FROM {lines} GROUP BY import_id, gateway, day, currency, type, outcome
        ON CONFLICT (import_id, day, currency, type, outcome) DO UPDATE
        SET line_count = total.line_count + excluded.line_count,
            gross_minor = total.gross_minor + excluded.gross_minor,
            fee_minor = total.fee_minor + excluded.fee_minor,
            net_minor = total.net_minor + excluded.net_minor,
            first_id = least(total.first_id, excluded.first_id),
            last_id = greatest(total.last_id, excluded.last_id)
        """,
        sign=sign,
        **params,
    )
