"""The captures and refunds behind the receivable."""

from dataclasses import replace

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from app.access import Permission
from app.ledger import currencies
from app.payment_urls import payment_url
from app.reports.contents.item_sources import source
from app.web.forms import read_day
from app.web.guard import requires
from app.web.lists import PAGE_OF_PART, Column, Filter, Listing, choice, moments

blueprint = Blueprint("open_items", __name__)

_ITEMS = Listing(
    "open_items",
    f"SELECT * FROM {source(None)}",
    columns=[
        Column("payment_id", "Payment", "code", link=lambda row: payment_url(row.payment_id)),
        Column("kind", "Kind", "word"),
        Column("refund_id", "Refund", "code", wide_only=True),
        Column("occurred_at", "Since", "time", sortable=True, wide_only=True),
        Column("amount_minor", "Amount", "amount"),
        Column("currency", "Currency", only="csv"),
    ],
    filters=[
        Filter("on", "Open on", "true", read=read_day, input_type="date"),
        choice("currency", "Currency", currencies),
        *moments("occurred_at"),
    ],
    sort="occurred_at",
    key=("payment_id", "refund_key", "kind"),
)


@blueprint.get("/reports/receivable/items")
@requires(Permission.READ)
def index() -> ResponseReturnValue:
    day = read_day(typed) if (typed := request.args.get("on", "").strip()) else None
    listing = replace(_ITEMS, query=f"SELECT * FROM {source(day, PAGE_OF_PART)}")
    return listing.respond("reports/open_items.html", {"through": day})
