"""Lines that were matched by their order, for want of the payment that an export now brings."""

from app.db import Tx
from app.reconciliation.booking.placing import restating
from app.reconciliation.corrections.reverting import STATE, revert
from app.reconciliation.matching.releasing import release

_MEMO = "A later export shows whose charge this is"


def release_mismatched_lines(tx: Tx) -> None:
    """Undoes all that lines did to those orders, which leaves them as if the export had come first.

    An order on which a refund or an export has built since stays as it is.
    """
    orders = tx.column(
        """
        SELECT DISTINCT p.order_id
        FROM (
            SELECT l.payment_id, l.matched_by, s.id AS claimant
            FROM staged_payment s JOIN settlement_line l USING (charge_ref) WHERE l.adds_charge
            UNION
            SELECT l.payment_id, l.matched_by, s.id
            FROM staged_payment s JOIN settlement_line l USING (intent_ref) WHERE l.adds_intent
        ) l
        JOIN payment p ON p.id = l.payment_id
        WHERE l.matched_by = 'order' AND p.origin = 'import' AND p.id <> l.claimant
          AND NOT EXISTS (SELECT FROM payment_alias WHERE alias = l.claimant)
          AND NOT EXISTS (
              SELECT FROM payment other
              WHERE other.order_id = p.order_id AND (
                  EXISTS (SELECT FROM refund WHERE payment_id = other.id AND origin = 'trueup')
                  OR other.standing = 'kept'
                  OR EXISTS (SELECT FROM payment_change WHERE payment_id = other.id AND line_id IS NULL)))
        """
    )
    if not orders:
        return
    of_those_orders = "payment_id IN (SELECT id FROM payment WHERE order_id = ANY(%(orders)s))"
    with restating(tx):
        by_rule = "matched_by IS DISTINCT FROM 'person'"
        release(tx, f"SELECT * FROM settlement_line WHERE {of_those_orders} AND {by_rule}", orders=orders)
        revert(tx, f"SELECT {STATE} FROM payment_change WHERE {of_those_orders}", _MEMO, orders=orders)
