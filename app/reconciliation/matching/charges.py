"""Charge lines that say something new: a payment that we had not seen captured, or one charge too many."""

from app import payments
from app.db import Tx
from app.ids import new_id
from app.payments import Capture, Payment
from app.reconciliation import changes
from app.reconciliation.booking.placing import place
from app.reconciliation.lines import Line, MatchedBy, get_line
from app.reconciliation.matching import bulk_charges
from app.reconciliation.matching.identity import (
    GROSS_IN,
    IS_OTHER_CHARGE,
    IS_SETTLED,
    ORDER_OF_LINE,
    PAYMENT_OF_CHARGE,
)
from app.reconciliation.matching.settling import Movement, settle

# The order was paid, for this amount, by what is provably another charge. A reference with no prefix proves
# that only once it has been on a line: the shop's export may hold some other number than the gateway's file.
_PAID_ORDER = f"""(
    SELECT p.order_id FROM payment p
    WHERE p.order_id = {ORDER_OF_LINE} AND p.captured_minor = {GROSS_IN.format("p")} AND {IS_OTHER_CHARGE}
      AND (ref_prefix(coalesce(p.charge_ref, p.intent_ref)) <> '' OR {IS_SETTLED})
      AND p.currency = coalesce(l.customer_currency, l.currency)
    LIMIT 1)"""

_NEWS = f"""
    SELECT l.id, found.payment_id, found.matched_by, paid.order_id AS paid_order
    FROM waiting_line l
    LEFT JOIN LATERAL {PAYMENT_OF_CHARGE} found ON true
    LEFT JOIN LATERAL {_PAID_ORDER} paid ON true
    WHERE l.type = 'charge' AND l.gross_minor > 0
      AND CASE
          WHEN found.payment_id IS NULL THEN paid.order_id IS NOT NULL
          ELSE (SELECT {GROSS_IN.format("p")} IS NOT NULL FROM payment p WHERE p.id = found.payment_id)
      END
"""


def match_in_bulk(tx: Tx) -> None:
    bulk_charges.match(tx, "waiting_line")
    place(tx, f"SELECT id, {bulk_charges.PLACEMENT} FROM charge_match")
    # A line that stays behind shows its payment on its ticket.
    place(
        tx,
        f"""
        SELECT id, c.payment_id FROM charge_claim c JOIN waiting_line l USING (id)
        WHERE l.payment_id IS DISTINCT FROM c.payment_id
          AND (SELECT {GROSS_IN.format("p")} IS NULL FROM payment p WHERE p.id = c.payment_id)
        """,
    )


def match_one_by_one(tx: Tx) -> None:
    """Each line is looked at afresh in its turn, since the one before may have taken its payment."""
    for news in tx.rows(f"{_NEWS} ORDER BY found.matched_by = 'order', l.occurred_at, l.line_ref"):
        for found in tx.rows(f"{_NEWS} AND l.id = %(id)s", id=news.id):
            line = get_line(tx, found.id)
            if found.payment_id:
                settle_charge(tx, line, found.payment_id, found.matched_by)
            else:
                # Nobody was waiting for it, just as nobody waits for a failed payment.
                settle_charge(tx, line, create_payment(tx, line, found.paid_order, "failed"), "order")


def settle_charge(tx: Tx, line: Line, payment_id: str, matched_by: MatchedBy) -> None:
    payment = payments.lock_payment(tx, payment_id).payment
    if payment.status != "captured":
        changes.remember_for_line(tx, line, payment)
        payment = payments.record_capture(tx, payment.id, _evidence(tx, line, payment))
    captured_at = payment.captured_at or line.occurred_at
    settle(tx, line, Movement("capture", payment, payment.captured, captured_at), matched_by)


def create_payment(tx: Tx, line: Line, order_id: str | None, status: str) -> str:
    """Under the id that the line gives it, if that is free, so that a later export merges with it."""
    payment_id: str = tx.value(
        """
        INSERT INTO payment (id, origin, status, amount_minor, currency, order_id, gateway, created_at)
        SELECT CASE
                   WHEN EXISTS (SELECT FROM payment WHERE id = %(stated)s)
                     OR EXISTS (SELECT FROM payment_alias WHERE alias = %(stated)s) THEN %(fresh)s
                   ELSE coalesce(%(stated)s, %(fresh)s)
               END,
               'settlement', %(status)s, %(minor)s, %(currency)s, %(order_id)s, %(gateway)s, %(at)s
        RETURNING id
        """,
        stated=line.stated_payment_id,
        fresh=new_id("pay", line.occurred_at),
        status=status,
        minor=line.customer_amount.minor,
        currency=line.customer_amount.currency,
        order_id=order_id,
        gateway=line.gateway,
        at=line.occurred_at,
    )
    changes.remember(tx, line.import_id, "%(id)s", line_id=line.id, created=True, id=payment_id)
    return payment_id


def _evidence(tx: Tx, line: Line, payment: Payment) -> Capture:
    """Only a hold may be captured in part. Any other difference in amount is for a person to explain."""
    stated = line.gross_in(payment.currency)
    in_part = (
        stated if payment.status == "authorized" and stated and stated.minor < payment.amount_minor else None
    )
    # A person may link a line whose references are another payment's.
    free = payments.find_payment(tx, line.gateway, line.charge_ref, line.intent_ref) in (None, payment)
    return Capture(
        in_part or payment.amount,
        line.occurred_at,
        f"settlement line {line.line_ref}",
        gateway=line.gateway,
        intent_ref=line.intent_ref if free else None,
        charge_ref=line.charge_ref if free else None,
    )
