"""Every kind of request at once, through a gateway that fails a third of its calls."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from app.refusals import Conflict, Invalid, Unavailable

ORDERS = 25
SEED = 1
# Those that take no time.
KINDS = (
    *("lost_request", "lost_reply", "unreadable_reply", "rate_limited", "bad_gateway"),
    *("error_before", "error_after", "error_late", "key_in_use"),
)


def place(shop, order):
    chance = random.Random(f"{SEED}:{order}")
    card = chance.choice(["pm_card_visa"] * 4 + ["pm_card_chargeDeclined", "pm_card_pendingRefund"])
    with suppress(Conflict, Invalid):
        paid = shop.pay(order=str(order), card=card, capture=chance.random() < 0.7)
        if paid.body["status"] == "authorized":
            paid = shop.capture(paid, 1500) if chance.random() < 0.7 else shop.cancel(paid)
        shop.refund(paid, 400, key=f"refund {paid.body['id']}")


def deliver_some(shop, chance):
    held = shop.simulator.webhooks.take()
    for delivery in chance.choices(held, k=len(held) // 2):
        with suppress(Unavailable):
            shop.receive(delivery)


def test_the_books_end_equal_to_the_gateways_record(db, shop, simulator, faults, books, sales):
    chance = random.Random(SEED)
    faults.randomly(1 / 3, seed=SEED, kinds=KINDS)
    for _ in range(3):
        with ThreadPoolExecutor(6) as pool:
            background = [pool.submit(shop.sweep), pool.submit(deliver_some, shop, chance)]
            list(pool.map(partial(place, shop), sorted([*range(ORDERS)] * 2)))
            for work in background:
                work.result()
        faults.execute_late()
    faults.stop()
    for _ in range(2):
        shop.sweep(minutes=11)

    charges, refunds = simulator.record.captures(), simulator.record.all("refund")
    assert max(Counter(charge["metadata"]["order_id"] for charge in charges).values()) == 1
    assert max(Counter(refund["metadata"]["payment_id"] for refund in refunds).values()) == 1
    refunded = sum(refund["amount"] for refund in refunds if refund["status"] == "succeeded")
    assert books.balances()["sales"] == f"{sum(shop.charges()) / 100:,.2f} USD"
    assert books.balances()["refunds"] == f"{refunded / 100:,.2f} USD"
    assert sales.events().count("payment.captured") == len(charges)
    unsettled = db.run(lambda tx: tx.rows("SELECT kind, ticket_id FROM operation WHERE state <> 'waiting'"))
    assert {(kind, bool(ticket_id)) for kind, ticket_id in unsettled} <= {("refund", True)}
    assert len(books.open_tickets()) == len(unsettled)
