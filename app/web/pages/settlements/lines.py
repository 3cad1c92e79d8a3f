"""Settlement lines: an import's list of them, and the page of one."""

from flask import Blueprint, render_template

from app import ledger, tickets
from app.access import Permission
from app.money import Money
from app.reconciliation import imports, lines
from app.reconciliation.readers.records import LineType
from app.web import context
from app.web.guard import requires
from app.web.lists import Column, Listing, choice, days, text
from app.web.navigation import payment_url

blueprint = Blueprint("lines", __name__, url_prefix="/settlements/lines")

_TROUBLE = "outcome IN ('differs', 'duplicate', 'unmatched')"
_OUTCOMES = {
    "discrepant": "Any discrepancy",
    "matched": "Matched",
    "differs": "Amount differs",
    "duplicate": "Duplicate",
    "unmatched": "Unmatched",
    "explained": "Explained by a person",
    "booked": "Booked",
    "opening": "Before the start",
}

LINES = Listing(
    "lines",
    "SELECT * FROM settlement_line WHERE id BETWEEN %(first_line)s AND %(last_line)s",
    columns=[
        Column("row_number", "Row", "number", link=lambda row: f"/settlements/lines/{row.id}"),
        Column("line_ref", "Line", only="csv"),
        Column("occurred_at", "Time", "time", wide_only=True),
        Column("type", "Type", "word"),
        Column("raw_type", "Type in the file", only="csv"),
        Column("source_ref", "Reference", "code", wide_only=True),
        Column("payment_id", "Payment", "code", link=lambda row: payment_url(row.payment_id), wide_only=True),
        Column("order_id", "Order", only="csv"),
        Column("gross_minor", "Gross", "amount"),
        Column("fee_minor", "Fee", "amount", wide_only=True),
        Column("net_minor", "Net", "amount", wide_only=True),
        Column("currency", "Currency", only="csv"),
        Column("outcome", "Outcome", "status"),
        Column("payout_ref", "Payout", only="csv"),
        Column("journal_id", "Journal", only="csv"),
        Column("description", "Description", only="csv"),
    ],
    filters=[
        choice(
            "outcome",
            "Outcome",
            _OUTCOMES,
            where={name: _TROUBLE if name == "discrepant" else f"outcome = '{name}'" for name in _OUTCOMES},
        ),
        choice("type", "Type", list(LineType)),
        text("line", "Line id", where="line_ref = %(line)s"),
        *days("day"),
    ],
    sort="id",
)


@blueprint.get("/<int:line_id>")
@requires(Permission.READ)
def show(line_id: int) -> str:
    with context.reading() as tx:
        line = lines.get_line(tx, line_id)
        values = {
            "taken": imports.get_import(tx, line.import_id),
            "journal": ledger.get_journal(tx, line.journal_id) if line.journal_id else None,
            "tickets": tx.all(
                tickets.Ticket, "SELECT * FROM ticket WHERE line_id = %(id)s ORDER BY id", id=line_id
            ),
            "credits": tx.rows(
                """
                SELECT credit.* FROM settlement_line l, line_credits(
                    l.currency, l.gross_minor, l.fee_minor, l.net_minor,
                    l.account, l.placed_currency, l.placed_minor, l.rest_minor, l.fx_gain_minor
                ) AS credit WHERE l.id = %(id)s ORDER BY credit_minor > 0
                """,
                id=line_id,
            ),
        }
    entries = [ledger.Entry(code, Money(-minor, currency)) for code, currency, minor in values.pop("credits")]
    return render_template("settlements/line.html", line=line, entries=entries, **values)
