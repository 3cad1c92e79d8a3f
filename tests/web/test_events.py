import re

import pytest
from standardwebhooks import Webhook

from app import events


@pytest.fixture
def dead_deliveries(db, trueup, receiver, sales):
    trueup("endpoints", "add", f"{receiver.url}?token=hush")
    sales.capture("1.00 USD", origin="api")
    sales.capture("2.00 USD", origin="api")
    receiver.status = 500
    trueup("jobs", "run", "outbox")
    receiver.status = 200
    statement = "UPDATE delivery SET next_attempt_at = NULL, dead_at = now() RETURNING event_id"
    return db.run(lambda tx: tx.column(statement))


def test_an_admin_adds_a_receiver_and_sees_its_secret_once(signed_in, receiver, sales, trueup):
    admin = signed_in("admin")
    assert "looks like https://" in admin.post("/events/receivers/new", {"url": "orders"}, status=422).text
    secret = re.search(r"whsec_\S+", admin.post("/events/receivers/new", {"url": receiver.url}).text)[0]
    admin.post("/events/receivers/new", {"url": receiver.url}, status=409)

    sales.capture("1.00 USD", origin="api")
    assert "Backlog 1 event" in admin.get("/events").text
    trueup("jobs", "run", "outbox")

    ((headers, body),) = receiver.requests
    assert Webhook(secret).verify(body, headers)["type"] == "payment.captured"
    assert secret not in admin.get("/events").text


def test_one_dead_delivery_is_replayed_and_the_rest_discarded(
    signed_in, dead_deliveries, receiver, trueup, db
):
    ops = signed_in("ops")
    page = ops.get("/events?status=dead")
    assert page.text.count("payment.captured") == 2
    assert "hush" not in page.html

    assert (
        "1 event will be sent again"
        in ops.post("/events/receivers/1/replay", {"event_id": dead_deliveries[0]}).text
    )
    assert "Gave up on 1 event" in ops.post("/events/receivers/1/discard").text
    trueup("jobs", "run", "outbox")

    assert [event["id"] for event in receiver.bodies[2:]] == dead_deliveries[:1]
    assert "All clear" in ops.get("/events").text


def test_a_receiver_is_paused_resumed_and_removed(signed_in, dead_deliveries, db):
    admin = signed_in("admin")
    assert "Resume" in admin.post("/events/receivers/1/pause").text
    assert "Pause" in admin.post("/events/receivers/1/resume").text
    assert "No receivers yet" in admin.post("/events/receivers/1/remove").text
    assert db.run(events.list_endpoints) == []
    admin.post("/events/receivers/1/pause", status=404)
