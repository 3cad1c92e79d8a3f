"""What each account is called in the company's own general ledger."""

from app import audit
from app.db import Tx
from app.refusals import Invalid

MAX_LENGTH = 60

# An account's code, and a currency or None for all the others.
Key = tuple[str, str | None]


class UnusableAccountNumber(Invalid):
    pass


def account_numbers(tx: Tx) -> dict[Key, str]:
    return {(row.code, row.currency): row.number for row in tx.rows("SELECT * FROM account_number")}


def set_account_numbers(tx: Tx, numbers: dict[Key, str]) -> int:
    """An empty number removes one. Audits each that changes, and returns how many did."""
    tx.lock("account_numbers")
    before = account_numbers(tx)
    changed = {key: number for key, number in numbers.items() if number != before.get(key, "")}
    for (code, currency), number in changed.items():
        if len(number) > MAX_LENGTH or not number.isprintable():
            raise UnusableAccountNumber(
                f"The number of {code} is one line of at most {MAX_LENGTH} characters."
            )
        tx.execute(
            "DELETE FROM account_number WHERE code = %(code)s AND currency IS NOT DISTINCT FROM %(currency)s",
            code=code,
            currency=currency,
        )
        if number:
            tx.execute(
                "INSERT INTO account_number VALUES (%(code)s, %(currency)s, %(number)s)",
                code=code,
                currency=currency,
                number=number,
            )
        was = before.get((code, currency))
        audit.record(
            tx, "account.numbered", f"account:{code}", currency=currency, before=was, after=number or None
        )
    return len(changed)
