"""Lines that post and count alike, added up. Journals and totals are both made from these few rows."""

from app.db import Tx
from app.reconciliation.imports import Import
from app.reconciliation.staging import scratch


def _of(lines: str) -> str:
    return f"""(
        SELECT import_id, gateway, day, currency, type, outcome, account, placed_currency,
               count(*) AS line_count, min(id) AS first_id, max(id) AS last_id,
               max(occurred_at) AS occurred_at,
               sum(gross_minor)::bigint AS gross, sum(fee_minor)::bigint AS fee,
               sum(net_minor)::bigint AS net, sum(placed_minor)::bigint AS placed,
               sum(rest_minor)::bigint AS rest, sum(fx_gain_minor)::bigint AS fx_gain
        FROM {lines}
        GROUP BY import_id, gateway, day, currency, type, outcome, account, placed_currency, gross_minor > 0
    )"""


MOVED_BEFORE = _of("line_before")
MOVED_NOW = _of("settlement_line WHERE id IN (SELECT id FROM line_before)")


def add_up_new_lines(tx: Tx, source: Import) -> None:
    """Into `new_sum`. The query reads no temporary table, so PostgreSQL can share it between cores."""
    lines = "settlement_line WHERE id BETWEEN %(first)s AND %(last)s"
    scratch(tx, "new_sum", _of(lines), first=source.first_line_id, last=source.last_line_id)
