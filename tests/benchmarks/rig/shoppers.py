"""Load on `POST /v1/payments`: as fast as it is answered, or at a rate that waits for nobody."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from uuid import uuid4

from tests.benchmarks.rig.client import NoAnswer

# Every attempt of a whole gateway timeout at the design peak. Threads start only when needed.
_MAX_WAITING = 2_500


@dataclass(frozen=True, slots=True)
class Attempt:
    order_id: str
    # The payment's, or what came in its place.
    status: str
    waited_s: float


def pay(client, due_s=None):
    """One new order. The wait counts from when it was due, so a late start cannot hide a slow server."""
    due_s, order_id = due_s or time.monotonic(), uuid4().hex
    order = {"order_id": order_id, "amount_minor": 4_999, "currency": "USD", "payment_method": "pm_card_visa"}
    try:
        answer = client.post("/v1/payments", order, key=str(uuid4()))
        status = answer.json["status"] if answer.status in (201, 202) else f"HTTP {answer.status}"
    except NoAnswer:
        status = "no answer"
    return Attempt(order_id, status, time.monotonic() - due_s)


def pay_flat_out(client, shoppers, duration_s):
    """Each shopper pays again as soon as it is answered. Returns the attempts and the seconds they took."""
    started_s = time.monotonic()

    def shop(_shopper):
        attempts = [pay(client)]
        while time.monotonic() - started_s < duration_s:
            attempts.append(pay(client))
        return attempts

    with ThreadPoolExecutor(shoppers) as pool:
        attempts = [attempt for made in pool.map(shop, range(shoppers)) for attempt in made]
    return attempts, time.monotonic() - started_s


def pay_at_rate(client, rate_per_s, duration_s):
    started_s, sent = time.monotonic(), []
    with ThreadPoolExecutor(_MAX_WAITING) as pool:
        for number in range(round(rate_per_s * duration_s)):
            due_s = started_s + number / rate_per_s
            time.sleep(max(0, due_s - time.monotonic()))
            sent.append(pool.submit(pay, client, due_s))
    return [attempt.result() for attempt in sent]


def count_captured(attempts):
    return sum(attempt.status == "captured" for attempt in attempts)


def is_each_charged_once(rig, order_ids):
    """By the gateway's own record, and by Trueup's payments and journals."""
    charged = [charge["metadata"]["order_id"] for charge in rig.gateway.control("record/captures")]
    with rig.runtime.db.transaction() as tx:
        booked = tx.column(
            """
            SELECT order_id FROM payment JOIN journal ON journal.key = 'capture:' || payment.id
            WHERE status = 'captured'
            """
        )
    return sorted(charged) == sorted(booked) == sorted(order_ids)


def count_unfinished(rig):
    return rig.runtime.db.run(lambda tx: tx.value("SELECT count(*) FROM operation"))
