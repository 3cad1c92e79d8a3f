import pytest

from app import events


@pytest.fixture
def publish(db):
    def publish(*names, payment_id=None):
        with db.transaction() as tx:
            for name in names:
                events.publish(tx, "payment.captured", {"name": name}, payment_id=payment_id or str(name))

    return publish


@pytest.fixture
def subscribe(db):
    return lambda receiver: db.run(lambda tx: events.add_endpoint(tx, receiver.url))


@pytest.fixture
def relay(runtime):
    return lambda: events.relay(runtime.db, runtime.stopping)
