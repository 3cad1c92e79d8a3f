"""Which rows of an export are payments that Trueup has already."""

from app.db import Tx
from app.reconciliation.imports import Import
from app.reconciliation.staging import index, scratch

# Each round adopts one payment of every order. No order is charged by mistake this often.
_ADOPTION_ROUNDS = 100


def recognise(tx: Tx, source: Import) -> None:
    """Fills `recognised` with each such row's number and its payment. The gateway's references come first."""
    same_gateway = "coalesce(p.gateway = %(gateway)s, true)"
    scratch(
        tx,
        "recognised",
        f"""
        SELECT DISTINCT ON (row_number) row_number, payment_id
        FROM (
            SELECT s.row_number, p.id AS payment_id, 1 AS rank
            FROM staged_payment s JOIN payment p USING (charge_ref) WHERE {same_gateway}
            UNION ALL
            SELECT s.row_number, p.id, 2
            FROM staged_payment s JOIN payment p USING (intent_ref) WHERE {same_gateway}
            UNION ALL
            SELECT s.row_number, p.id, 3
            FROM staged_payment s JOIN payment p USING (id)
            UNION ALL
            SELECT s.row_number, a.payment_id, 4
            FROM staged_payment s JOIN payment_alias a ON a.alias = s.id
        ) candidate
        ORDER BY row_number, rank, payment_id
        """,
        gateway=source.gateway,
    )
    index(tx, "recognised", "row_number")
    index(tx, "recognised", "payment_id")
    for _ in range(_ADOPTION_ROUNDS):
        if not _adopt_by_order(tx, source):
            break


def _adopt_by_order(tx: Tx, source: Import) -> int:
    """A payment that a line created is the row of its order and amount, unless their references differ."""
    return tx.execute(
        """
        INSERT INTO recognised
        SELECT DISTINCT ON (p.order_id) s.row_number, p.id
        FROM payment p JOIN staged_payment s USING (order_id, amount_minor, currency)
        WHERE p.origin = 'settlement' AND coalesce(p.gateway = %(gateway)s, true)
          AND NOT refs_differ(s.charge_ref, p.charge_ref) AND NOT refs_differ(s.intent_ref, p.intent_ref)
          AND NOT EXISTS (SELECT FROM recognised r WHERE r.row_number = s.row_number)
          AND NOT EXISTS (SELECT FROM recognised r WHERE r.payment_id = p.id)
        ORDER BY p.order_id, s.status = 'captured' DESC, p.standing = 'sale' DESC,
                 greatest(p.created_at - s.created_at, s.created_at - p.created_at)
        """,
        gateway=source.gateway,
    )
