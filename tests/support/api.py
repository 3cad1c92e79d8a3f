"""The API as a shop's program calls it."""

from uuid import uuid4

import pytest

ORDER_101 = {"order_id": "101", "amount_minor": 450_000, "currency": "VND", "payment_method": "pm_card_visa"}


class Shop:
    """Checks the status of each answer, and that every error is a problem document."""

    def __init__(self, runtime, name="checkout"):
        from app.access import keys
        from app.api import create_app

        self.app = create_app(runtime)
        self.http = self.app.test_client()
        self.key = runtime.db.run(lambda tx: keys.add_client(tx, name))

    def get(self, path, status=200, **options):
        return self.send("GET", path, status, **options)

    def post(self, path, body=None, status=None, *, key=None, headers=None, **options):
        headers = {"Idempotency-Key": key or uuid4().hex} | (headers or {})
        return self.send("POST", path, status, headers=headers, **{"json": body} if body else {}, **options)

    def pay(self, status=201, *, key=None, **changes):
        return self.post("/v1/payments", ORDER_101 | changes, status, key=key)

    def send(self, method, path, status, *, headers=None, **options):
        """A header whose value is None is left out."""
        headers = {"Authorization": f"Bearer {self.key}"} | (headers or {})
        sent = {name: value for name, value in headers.items() if value is not None}
        response = self.http.open(path, method=method, headers=sent, **options)
        assert status in (None, response.status_code), f"{response.status_code}: {response.text[:500]}"
        if response.status_code >= 400:
            assert response.mimetype == "application/problem+json"
            assert response.json["status"] == response.status_code
        return response


@pytest.fixture
def shop(paying_runtime):
    return Shop(paying_runtime)


@pytest.fixture
def lose_reply(shop, simulator):
    """Pays an order. The gateway captures it, its reply is lost, and the payment is returned `unknown`."""

    def pay(order_id):
        simulator.faults.next("confirm", "lost_reply")
        return shop.pay(202, order_id=order_id).json

    return pay
