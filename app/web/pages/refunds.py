"""The list of refunds. Each one's story is on its payment's page."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from app.access import Permission
from app.payment_urls import payment_url
from app.web.guard import requires
from app.web.lists import Column, Listing, choice, moments, text
from app.web.pages.payments.amounts import AMOUNT, respond_by_amount

blueprint = Blueprint("refunds", __name__)

# Spelt out, so that PostgreSQL can always use the index that leaves successes out.
_STATUS_CONDITIONS = {
    status: f"status = '{status}'" for status in ("succeeded", "pending", "unknown", "failed", "returned")
}

REFUNDS = Listing(
    "refunds",
    "SELECT *, (SELECT order_id FROM payment WHERE id = refund.payment_id) FROM refund",
    columns=[
        Column("id", "Refund", only="csv"),
        Column("payment_id", "Payment", only="csv"),
        Column(
            "amount_minor",
            "Amount",
            "amount",
            link=lambda row: payment_url(row.payment_id),
            sortable=True,
            then_by=("currency",),
        ),
        Column("currency", "Currency", only="csv"),
        Column("status", "Status", "status"),
        Column("order_id", "Order"),
        Column("reason", "Reason", wide_only=True),
        Column("requested_by", "Requested by", wide_only=True),
        Column("refund_ref", "Reference", only="csv"),
        Column("bank_reference", "Bank reference", only="csv"),
        Column("created_at", "Created", "time", sortable=True, wide_only=True),
    ],
    filters=[
        choice("status", "Status", list(_STATUS_CONDITIONS), where=_STATUS_CONDITIONS),
        *moments("created_at"),
        AMOUNT,
        text("payment_id", "Payment"),
    ],
    sort="-created_at",
    key=("created_at", "id"),
)


@blueprint.get("/refunds")
@requires(Permission.READ)
def index() -> ResponseReturnValue:
    return respond_by_amount(REFUNDS, "refunds/index.html")
