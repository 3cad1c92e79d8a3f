"""Two lists for work that is done outside Trueup."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from app.access import Permission
from app.payment_urls import payment_url
from app.reconciliation.remedies import owed
from app.web.guard import requires
from app.web.lists import Column, Listing, choice, moments

blueprint = Blueprint("exports", __name__)

_TICKET = Column("id", "Ticket", link=lambda row: f"/tickets/{row.id}")
_PAYMENT = Column(
    "payment_id", "Payment", "code", link=lambda row: payment_url(row.payment_id), wide_only=True
)
_ORDER = (Column("order_id", "Order", "code"), Column("customer", "Customer", wide_only=True))
_AMOUNT = (Column("amount_minor", "Amount", "amount"), Column("currency", "Currency", only="csv"))

_REFUNDS = Listing(
    "refunds_to_make",
    f"""
    SELECT t.id, t.kind, t.payment_id, t.order_id, p.customer, t.held_minor AS amount_minor, t.currency,
           t.opened_at, coalesce(p.gateway, l.gateway) AS gateway,
           coalesce(p.charge_ref, p.intent_ref, l.charge_ref, l.intent_ref) AS gateway_ref
    FROM ticket t JOIN payment p ON p.id = t.payment_id LEFT JOIN charge_line l ON l.payment_id = p.id
    -- Outside a subquery, the planner would expect almost none to pass, and so try them all.
    WHERE t.closed_at IS NULL AND (
        SELECT t.held_in = 'customer_refundable' AND t.held_minor > 0
           AND NOT {owed.REFUND_UNDER_WAY} AND NOT {owed.REQUEST_WAITS} AND {owed.OBJECTION} IS NULL)
    """,
    columns=[
        _TICKET,
        _PAYMENT,
        *_ORDER,
        Column("gateway", "Gateway", wide_only=True),
        Column("gateway_ref", "Charge", "code"),
        *_AMOUNT,
    ],
    filters=[
        choice(
            "kind",
            "Kind",
            ("duplicate_charge", "late_capture", "returned_refund"),
            default="duplicate_charge",
        ),
        *moments("opened_at"),
    ],
    sort="opened_at",
)
_ORDERS = Listing(
    "orders_to_ship",
    """
    SELECT t.id, t.payment_id, t.order_id, p.customer, p.captured_minor - p.refunded_minor AS amount_minor,
           p.currency, p.captured_at, t.closed_at AS kept_at
    FROM ticket t JOIN payment p ON p.id = t.payment_id
    WHERE t.detail ? 'to_ship' AND p.standing = 'kept' AND p.refunded_minor < p.captured_minor
    """,
    columns=[
        _TICKET,
        _PAYMENT,
        *_ORDER,
        *_AMOUNT,
        Column("captured_at", "Paid", "time", only="csv"),
        Column("kept_at", "Kept", "time", wide_only=True),
    ],
    filters=moments("kept_at"),
    sort="-kept_at",
)


@blueprint.get("/refunds-to-make")
@requires(Permission.READ)
def refunds_to_make() -> ResponseReturnValue:
    return _REFUNDS.respond("tickets/refunds_to_make.html")


@blueprint.get("/orders-to-ship")
@requires(Permission.READ)
def orders_to_ship() -> ResponseReturnValue:
    return _ORDERS.respond("tickets/orders_to_ship.html")
