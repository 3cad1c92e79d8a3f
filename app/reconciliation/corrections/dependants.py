"""What else rests on the thing that is being corrected."""

from app.db import Tx
from app.reconciliation.corrections.reverting import STATE, revert
from app.refusals import Conflict


class LaterImportDependsOnIt(Conflict):
    pass


def revert_changes(tx: Tx, condition: str, memo: str, /, **params: object) -> None:
    """The condition is on a row `c` of `payment_change`. Refused if a later export has built on one."""
    for later in tx.rows(
        f"""
        SELECT later.import_id, later.payment_id
        FROM payment_change c JOIN payment_change later USING (payment_id)
        WHERE {condition} AND later.id > c.id AND later.line_id IS NULL AND later.import_id <> c.import_id
        LIMIT 1
        """,
        **params,
    ):
        raise LaterImportDependsOnIt(
            f"Import {later.import_id} has since changed payment {later.payment_id}. Undo that import first."
        )
    revert(tx, f"SELECT {STATE} FROM payment_change c WHERE {condition}", memo, **params)


def revert_baseless_duplicates(tx: Tx, memo: str) -> None:
    """A line made a duplicate of these because another payment had paid their order, and now none has."""
    revert(
        tx,
        f"""
        SELECT {STATE} FROM payment_change c
        WHERE c.line_id IS NOT NULL AND c.payment_id IN (
            SELECT t.payment_id FROM ticket t
            WHERE t.kind = 'duplicate_charge' AND t.closed_at IS NULL
              AND NOT EXISTS (
                  SELECT FROM payment paid WHERE paid.order_id = t.order_id AND paid.standing <> 'duplicate')
              AND NOT EXISTS (SELECT FROM refund WHERE payment_id = t.payment_id AND origin = 'trueup')
              AND NOT EXISTS (SELECT FROM payment_change WHERE payment_id = t.payment_id AND line_id IS NULL))
        """,
        memo,
    )
