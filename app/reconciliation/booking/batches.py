"""Batches of lines. Each nets to zero, and what is not paid out is carried to the next."""

from app import ledger
from app.db import Tx
from app.money import Money
from app.reconciliation.booking.instalments import debited_so_far, next_key
from app.reconciliation.findings import report_difference


def add_parts(tx: Tx, import_id: int, gateway: str) -> None:
    """From the new lines in `staged_line`."""
    tx.execute(
        """
        INSERT INTO batch_part
        SELECT %(id)s, %(gateway)s, batch, currency, sum(net_minor),
               bool_or(type = 'payout' OR type = 'carry' AND net_minor < 0)
        FROM staged_line WHERE batch IS NOT NULL GROUP BY batch, currency
        """,
        id=import_id,
        gateway=gateway,
    )


def touched_by(tx: Tx, import_id: int) -> list[tuple[str, str, str]]:
    return tx.rows("SELECT gateway, batch, currency FROM batch_part WHERE import_id = %(id)s", id=import_id)


def check(tx: Tx, gateway: str, batch: str, currency: str) -> None:
    net_minor = tx.value(
        """
        SELECT CASE WHEN bool_or(has_ended) THEN sum(net_minor)::bigint ELSE 0 END
        FROM batch_part WHERE gateway = %(gateway)s AND batch = %(batch)s AND currency = %(currency)s
        """,
        gateway=gateway,
        batch=batch,
        currency=currency,
    )
    report_difference(
        tx,
        "payout_mismatch",
        f"batch:{gateway}:{batch}:{currency}",
        Money(net_minor, currency),
        gateway=gateway,
        detail={"batch": batch, "net_minor": net_minor},
    )


def book_first_carry(tx: Tx, gateway: str, currency: str) -> int | None:
    """The balance carried into an account's earliest batch stood before the books began.

    An earlier batch may be imported later, so this posts the difference. Returns that journal, if any.
    """
    (first,) = tx.rows(
        """
        SELECT coalesce(sum(gross_minor) FILTER (WHERE gross_minor > 0 OR carries > 1), 0)::bigint AS minor,
               min(occurred_at) AS occurred_at
        FROM (
            SELECT DISTINCT ON (merchant) gross_minor, occurred_at,
                   count(*) OVER (PARTITION BY batch) AS carries
            FROM settlement_line, regexp_replace(batch, '[0-9]+$', '') AS merchant
            WHERE type = 'carry' AND gateway = %(gateway)s AND currency = %(currency)s
            ORDER BY merchant, length(batch), batch, occurred_at, gross_minor DESC
        ) earliest
        """,
        gateway=gateway,
        currency=currency,
    )
    fact = f"carried:{currency}:{gateway}"
    difference = Money(first.minor, currency) - debited_so_far(tx, fact, "gateway_balance", currency)
    if not difference:
        return None
    return ledger.post(
        tx,
        next_key(tx, fact),
        "carried_balance",
        ledger.transfer(difference, debit="gateway_balance", credit="opening_balances"),
        occurred_at=first.occurred_at,
        memo="Balance carried in from before the first batch",
        gateway=gateway,
    )


def carried_in(tx: Tx, import_id: int) -> list[tuple[str, str]]:
    """Each gateway and currency in which the import has a carried balance."""
    return tx.rows(
        "SELECT DISTINCT gateway, currency FROM settlement_total WHERE import_id = %(id)s AND type = 'carry'",
        id=import_id,
    )
