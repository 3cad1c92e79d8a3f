"""Payments and refunds that are already decided, made without a gateway."""

from datetime import UTC, datetime
from itertools import count

import pytest

from app import payments
from app.money import Money


class Sales:
    """Each method returns the `Payment` or `Refund`. A time is ISO 8601 text, in UTC."""

    def __init__(self, db):
        self.db = db
        self._numbers = count(1)

    def attempt(self, amount, *, status="failed", at=None, **columns):
        """Payment `p<n>` of order `o<n>`, not captured, unless `columns` say otherwise."""
        number, money = next(self._numbers), Money.of(amount)
        with self.db.transaction() as tx:
            row = {
                "id": f"p{number}",
                "order_id": f"o{number}",
                "origin": "import",
                "status": status,
                "amount_minor": money.minor,
                "currency": money.currency,
                "gateway": "stripe",
                "created_at": _moment(tx, at),
            } | columns
            values = ", ".join(f"%({name})s" for name in row)
            tx.execute(f"INSERT INTO payment ({', '.join(row)}) VALUES ({values})", **row)
            return payments.get_payment(tx, row["id"])

    def capture(self, amount, *, was="pending", at=None, charge_ref=None, **columns):
        """With `was="failed"` it is late, or a duplicate if its order is paid. Its charge is `ch_<id>`."""
        payment = self.attempt(amount, status=was, at=at, **columns)
        with self.db.transaction() as tx:
            charge_ref = charge_ref or f"ch_{payment.id}"
            evidence = payments.Capture(payment.amount, _moment(tx, at), "a test", charge_ref=charge_ref)
            return payments.record_capture(tx, payment.id, evidence)

    def request_refund(self, payment, amount=None):
        with self.db.transaction() as tx:
            return payments.request_refund(tx, payment.id, amount and Money.of(amount))

    def refund(self, payment, amount=None, *, at=None, refund_ref=None):
        """Requested, and confirmed by the gateway as `re_<id>`."""
        refund = self.request_refund(payment, amount)
        with self.db.transaction() as tx:
            return payments.record_refund_success(
                tx, refund.id, at=_moment(tx, at), source="a test", refund_ref=refund_ref or f"re_{refund.id}"
            )

    def now(self, known):
        """The payment or refund as it stands."""
        read = payments.get_refund if isinstance(known, payments.Refund) else payments.get_payment
        with self.db.transaction() as tx:
            return read(tx, known.id)

    def events(self):
        with self.db.transaction() as tx:
            return tx.column("SELECT type FROM event ORDER BY created_at, ctid")


def _moment(tx, text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC) if text else tx.now


@pytest.fixture
def sales(db):
    return Sales(db)
