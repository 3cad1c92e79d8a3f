"""Remembering how a payment stood, so that undoing the import or the line that changed it can put it back."""

from app.db import Tx
from app.payments import Payment
from app.reconciliation.lines import Line


def remember(
    tx: Tx,
    import_id: int,
    payment_ids: str,
    /,
    *,
    line_id: int | None = None,
    created: bool = False,
    **params: object,
) -> None:
    """Call it before changing the payments that the query names, or just after creating them."""
    tx.execute(
        f"""
        INSERT INTO payment_change (
            import_id, payment_id, line_id, payment, refunds, aliases, last_journal_id
        )
        SELECT %(import_id)s, p.id, %(line_id)s, CASE WHEN NOT %(created)s THEN to_jsonb(p) END,
               (SELECT coalesce(jsonb_object_agg(id, status), '{{}}') FROM refund WHERE payment_id = p.id),
               ARRAY(SELECT alias FROM payment_alias WHERE payment_id = p.id),
               (SELECT coalesce(max(id), 0) FROM journal)
        FROM payment p WHERE p.id IN ({payment_ids})
        """,
        import_id=import_id,
        line_id=line_id,
        created=created,
        **params,
    )


def remember_for_line(tx: Tx, line: Line, payment: Payment) -> None:
    """A capture of a payment taken here is never put back: the shop has been told of it."""
    if payment.origin != "api" or payment.status == "captured":
        remember(tx, line.import_id, "%(id)s", line_id=line.id, id=payment.id)
