"""Setting one line against one capture, refund or returned refund."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from app import ledger
from app.db import Tx
from app.money import Money
from app.payments import Payment
from app.reconciliation.booking.placing import place_line
from app.reconciliation.lines import Line, MatchedBy
from app.reconciliation.missing_journals import report_missing_journal


@dataclass(frozen=True, slots=True)
class Movement:
    """Something in our records that should appear on exactly one line."""

    kind: Literal["capture", "refund", "refund_return"]
    payment: Payment
    amount: Money
    """Positive into the gateway balance."""
    at: datetime
    refund_id: str | None = None


def settle(tx: Tx, line: Line, movement: Movement, matched_by: MatchedBy) -> None:
    whose = {"payment_id": movement.payment.id, "refund_id": movement.refund_id, "matched_by": matched_by}
    ours = _take_open_item(tx, movement)
    if ours is None and _has_line(tx, line, movement):
        place_line(tx, line.id, outcome="duplicate", **whose)
        return
    whose_refs = whose | dict.fromkeys(("adds_charge", "adds_intent"), line.type == "charge")
    if ours is None and ledger.calendar(tx).is_before_start(movement.at):
        place_line(tx, line.id, outcome="opening", account="opening_balances", **whose_refs)
        return
    account = "gateway_receivable" if ours else _account_without_open_item(tx, movement)
    ours = ours or movement.amount
    # Only a person links a line that states no amount in our currency, and so vouches for the conversion.
    stated = line.gross_in(ours.currency)
    rest_minor = 0 if stated is None else (stated - ours).minor
    place_line(
        tx,
        line.id,
        outcome="differs" if rest_minor else "matched",
        account=account,
        placed_currency=ours.currency,
        placed_minor=ours.minor,
        rest_minor=rest_minor,
        open_since=movement.at,
        **whose_refs,
    )


def _take_open_item(tx: Tx, movement: Movement) -> Money | None:
    minor = tx.value(
        """
        DELETE FROM open_item
        WHERE payment_id = %(payment_id)s AND refund_id IS NOT DISTINCT FROM %(refund_id)s AND kind = %(kind)s
          AND (amount_minor > 0) = %(inward)s
        RETURNING amount_minor
        """,
        payment_id=movement.payment.id,
        refund_id=movement.refund_id,
        kind=movement.kind,
        inward=movement.amount.minor > 0,
    )
    return Money(minor, movement.amount.currency) if minor else None


def _has_line(tx: Tx, line: Line, movement: Movement) -> bool:
    others = tx.value(
        """
        SELECT count(*) FROM settlement_line
        WHERE payment_id = %(payment_id)s AND refund_id IS NOT DISTINCT FROM %(refund_id)s AND type = %(type)s
          AND outcome IN ('matched', 'differs', 'opening')
        """,
        payment_id=movement.payment.id,
        refund_id=movement.refund_id,
        type=line.type,
    )
    return bool(others)


def _account_without_open_item(tx: Tx, movement: Movement) -> str:
    """Either it was written off as never settled, and is now recovered; or its journal is missing."""
    if ledger.standing_journal(tx, f"{movement.kind}:{movement.refund_id or movement.payment.id}"):
        return "write_offs"
    # The line takes from the receivable what was never put there, and a contrary open item says so.
    tx.execute(
        """
        INSERT INTO open_item (kind, payment_id, refund_id, amount_minor, currency, gateway, occurred_at)
        VALUES (%(kind)s, %(payment_id)s, %(refund_id)s, %(minor)s, %(currency)s, %(gateway)s, %(at)s)
        """,
        kind=movement.kind,
        payment_id=movement.payment.id,
        refund_id=movement.refund_id,
        minor=-movement.amount.minor,
        currency=movement.amount.currency,
        gateway=movement.payment.gateway,
        at=movement.at,
    )
    report_missing_journal(tx, movement.kind, movement.payment.id, movement.refund_id, movement.amount)
    return "gateway_receivable"
