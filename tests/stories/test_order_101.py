"""The story that Trueup exists for, told through a running server."""

import json
from datetime import timedelta

import urllib3
from standardwebhooks import Webhook

from tests.support.api import ORDER_101
from tests.support.processes import eventually


def test_a_lost_reply_charges_order_101_once(
    processes, paying_settings, simulator, trueup, books, receiver, db, clock, tmp_path
):
    key = trueup("keys", "add", "checkout").stdout.strip()
    secret = trueup("endpoints", "add", receiver.url).stdout.strip()
    processes.settings = paying_settings
    server = processes.serve(jobs=False, web_processes=1, gateway_timeout_s=8, sweep_after_s=0)

    def call(method, path, headers=None, **body):
        headers = {"Authorization": f"Bearer {key}"} | (headers or {})
        return urllib3.request(method, server.url + path, headers=headers, retries=False, **body)

    def pay(click):
        return call("POST", "/v1/payments", {"Idempotency-Key": click}, json=ORDER_101)

    # The gateway captures, and its reply is lost.
    simulator.faults.next("confirm", "lost_reply")
    first = pay("first click")
    assert (first.status, first.json()["status"]) == (202, "unknown")
    assert len(simulator.record.captures()) == 1
    assert books.balances() == {}
    assert "trueup_unknown_count 1.0" in call("GET", "/metrics").data.decode()

    # The customer pays again, and gets the same payment.
    second = pay("second click")
    assert (second.status, second.json()["id"]) == (200, first.json()["id"])

    # The sweeper finds it captured, and the shop is told.
    inbox = tmp_path / "inbox"
    inbox.mkdir()
    processes.worker(sweep_every_s=0.2, sweep_after_s=0, settlement_inbox=inbox)
    path = f"/v1/payments/{first.json()['id']}"
    eventually(lambda: call("GET", path).json()["status"] == "captured")
    assert pay("first click").status == 201
    eventually(lambda: "payment.captured" in [event["type"] for event in receiver.bodies])

    # The webhook comes late, and changes nothing.
    before = call("GET", path).json(), call("GET", "/v1/events").json()
    late = simulator.webhooks.take()
    assert "payment_intent.succeeded" in [json.loads(delivery.body)["type"] for delivery in late]
    for delivery in late:
        signed = {"Stripe-Signature": delivery.signature}
        assert call("POST", "/webhooks/stripe", signed, body=delivery.body).status == 200
    assert (call("GET", path).json(), call("GET", "/v1/events").json()) == before
    assert books.balances() == {"gateway_receivable": "450,000 VND", "sales": "450,000 VND"}

    # The settlement file matches.
    day = timedelta(days=1)
    (inbox / "settlement.csv").write_text(simulator.record.settlement_file(clock() - day, clock() + day))
    eventually(lambda: "gateway_receivable" not in books.balances())
    assert books.balances() == {
        "gateway_balance": "441,000 VND",
        "gateway_fees": "9,000 VND",
        "sales": "450,000 VND",
    }
    assert books.open_tickets() == []
    trueup("verify")

    # The gateway charged once, and the shop heard of one paid order.
    assert len(simulator.record.captures()) == 1
    heard = [Webhook(secret).verify(body, headers) for headers, body in receiver.requests]
    assert [event["data"]["order_id"] for event in heard if event["type"] == "payment.captured"] == ["101"]
