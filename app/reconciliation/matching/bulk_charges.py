"""Charge lines whose payments are captured and unsettled, which is nearly all of them.

A match is the deletion of the payment's open item. A row can be deleted only once, so of two lines that claim
one capture just one gets it, and the payment itself is neither locked nor rewritten.
"""

from app import ledger
from app.db import Tx
from app.reconciliation.matching.identity import GROSS_IN, IS_SETTLED, PAYMENT_OF_CHARGE, SAME_GATEWAY
from app.reconciliation.staging import index, scratch

PLACEMENT = """outcome, matched_by, payment_id, adds_charge, adds_intent, account, placed_currency,
    placed_minor, rest_minor, open_since"""

_ADDS_REFS = """l.charge_ref IS NOT NULL AND l.charge_ref IS DISTINCT FROM p.charge_ref AS adds_charge,
    l.intent_ref IS NOT NULL AND l.intent_ref IS DISTINCT FROM p.intent_ref AS adds_intent"""
_GROSS = GROSS_IN.format("i")


def match(tx: Tx, lines: str) -> None:
    """Fills `charge_match` with the `id` and the `PLACEMENT` of each of the table's lines that matches."""
    # One join for the usual case, in place of a look-up per line.
    by_charge = f"{lines} l JOIN payment p ON p.charge_ref = l.charge_ref AND {SAME_GATEWAY}"
    # The planner expects one row in 200 to pass a plain `=` here, and would look each open item up by itself.
    agrees = f"coalesce(i.amount_minor = {_GROSS}, false)"
    scratch(tx, "charge_match", _clear(by_charge, "'reference'::text", agrees))
    if _claim_the_rest(tx, lines):
        index(tx, "charge_claim", "id")
        claims = "charge_claim found JOIN other_charge l USING (id) JOIN payment p ON p.id = found.payment_id"
        # A line that names its payment comes before one that only shares its order.
        for condition in (
            f"found.matched_by <> 'order' AND {GROSS_IN.format('p')} IS NOT NULL",
            "found.matched_by = 'order'",
        ):
            best = f"l.id IN ({_best_lines(claims, condition)})"
            tx.execute(_clear(claims, "found.matched_by", best, into="INSERT INTO charge_match"))
        _open_earlier_payments(tx, claims)
        tx.execute("ANALYZE charge_match")
    _note_lag(tx)


def _clear(claims: str, matched_by: str, condition: str, into: str = "") -> str:
    return f"""
        WITH cleared AS (
            DELETE FROM open_item i USING {claims}
            WHERE l.type = 'charge' AND i.payment_id = p.id AND i.kind = 'capture' AND i.amount_minor > 0
              AND {condition}
            RETURNING l.id, CASE i.amount_minor WHEN {_GROSS} THEN 'matched' ELSE 'differs' END AS outcome,
                      {matched_by} AS matched_by, i.payment_id, {_ADDS_REFS},
                      'gateway_receivable'::text AS account, i.currency AS placed_currency,
                      i.amount_minor AS placed_minor, {_GROSS} - i.amount_minor AS rest_minor,
                      i.occurred_at AS open_since, l.import_id, l.occurred_at - i.occurred_at AS lag
        )
        {into} SELECT * FROM cleared
    """


def _best_lines(claims: str, condition: str) -> str:
    """Of the lines that claim one payment, the first that has its amount, or else the first."""
    return f"""
        SELECT DISTINCT ON (p.id) l.id FROM {claims} WHERE {condition}
        ORDER BY p.id, {GROSS_IN.format("p")} IS DISTINCT FROM p.captured_minor, l.id
    """


def _claim_the_rest(tx: Tx, lines: str) -> int:
    unmatched = "type = 'charge' AND NOT EXISTS (SELECT FROM charge_match WHERE id = l.id)"
    scratch(tx, "other_charge", f"SELECT * FROM {lines} l WHERE {unmatched}")
    claims = f"SELECT l.id, found.* FROM other_charge l, LATERAL {PAYMENT_OF_CHARGE} found"
    return scratch(tx, "charge_claim", claims)


def _open_earlier_payments(tx: Tx, claims: str) -> None:
    """A payment from before the books' start has no open item: what it was owed is an opening balance."""
    calendar = ledger.calendar(tx, hold=True)
    if calendar.start_date:
        tx.execute(
            f"""
            INSERT INTO charge_match (id, {PLACEMENT})
            SELECT DISTINCT ON (p.id) l.id, 'opening', found.matched_by, p.id, {_ADDS_REFS},
                   'opening_balances', l.currency, l.gross_minor, 0, NULL::timestamptz
            FROM {claims}
            WHERE p.captured_at < %(start)s AND NOT {IS_SETTLED}
            ORDER BY p.id, l.id
            """,
            start=calendar.start_of(calendar.start_date),
        )


def _note_lag(tx: Tx) -> None:
    tx.execute(
        """
        UPDATE import i SET longest_lag = seen.lag
        FROM (SELECT import_id, max(lag) AS lag FROM charge_match GROUP BY import_id) seen
        WHERE i.id = seen.import_id AND seen.lag > i.longest_lag
        """
    )
