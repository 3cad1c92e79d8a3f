"""A shop that takes payments through the simulated gateway."""

from uuid import uuid4

import pytest

from app import payments
from app.money import Money
from app.runtime import Runtime

RETURN_URL = "http://127.0.0.1/thanks"


class Shop:
    """A request returns its `Reply`. Without a `key` it has a new one."""

    def __init__(self, runtime, simulator, clock):
        self.runtime, self.simulator, self.clock = runtime, simulator, clock

    def with_settings(self, **changes):
        runtime = Runtime(self.runtime.settings.model_copy(update=changes), self.runtime.db)
        return Shop(runtime, self.simulator, self.clock)

    def pay(self, amount="20.00 USD", *, order="101", card="pm_card_visa", key=None, client="shop", **more):
        wanted = payments.Order(order, Money.of(amount), card, **more)
        return payments.pay(self.runtime, _caller(key, wanted, client), wanted)

    def pay_on_page(self, **more):
        return self.pay(card=None, return_url=RETURN_URL, **more)

    def pay_with_3d_secure(self):
        return self.pay(card="pm_card_threeDSecure2Required", return_url=RETURN_URL)

    def capture(self, paid, minor=None, *, key=None):
        return payments.capture(self.runtime, _caller(key, ("capture", minor)), paid.body["id"], minor)

    def cancel(self, paid, *, key=None):
        return payments.cancel(self.runtime, _caller(key, "cancel"), paid.body["id"])

    def refund(self, paid, minor=None, *, key=None):
        return payments.refund(self.runtime, _caller(key, ("refund", minor)), paid.body["id"], minor)

    def sweep(self, **later):
        """By default, just after the longest backoff."""
        self.clock.advance(**later or {"seconds": 121})
        self.simulator.catch_up()
        return payments.sweep(self.runtime)

    def receive(self, delivery):
        return payments.receive_webhook(self.runtime, delivery.body, delivery.signature)

    def deliver(self, *types, reverse=False):
        held = self.simulator.webhooks.take(*types)
        return [self.receive(delivery) for delivery in (held[::-1] if reverse else held)]

    def now(self, reply):
        """The payment or refund of that reply, as it stands."""
        read = payments.get_refund if "payment_id" in reply.body else payments.get_payment
        return self.runtime.db.run(lambda tx: read(tx, reply.body["id"]))

    def operations(self):
        return self.runtime.db.run(lambda tx: tx.rows("SELECT kind, state FROM operation ORDER BY id"))

    def charges(self):
        return [charge["amount_captured"] for charge in self.simulator.record.captures()]

    def refunds(self):
        return [refund["amount"] for refund in self.simulator.record.all("refund")]

    def keys_sent(self, operation):
        return [call.key for call in self.simulator.api.calls if call.operation == operation]


def _caller(key, meaning, client="shop"):
    return payments.Caller(f"api:{client}", key or uuid4().hex, repr(meaning))


@pytest.fixture
def shop(paying_runtime, simulator, clock, books):
    return Shop(paying_runtime, simulator, clock)


@pytest.fixture
def faults(simulator):
    return simulator.faults


class Crash(BaseException):
    """Nothing catches it, as nothing catches SIGKILL."""


@pytest.fixture
def crash(paying_runtime, monkeypatch):
    """`crash("confirm", request)` runs the request, which dies right after that call, or `before` it."""

    def run(operation, request, *, before=False):
        send = paying_runtime.gateway.send

        def dying_send(sent, deadline):
            if sent.operation != operation:
                return send(sent, deadline)
            if not before:
                send(sent, deadline)
            raise Crash

        with monkeypatch.context() as patch:
            patch.setattr(paying_runtime.gateway, "send", dying_send)
            with pytest.raises(Crash):
                request()

    return run
