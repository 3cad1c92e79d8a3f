from datetime import date

import pytest

from app import tasks
from app.payments.sending import asking
from app.reconciliation import coverage
from jobs import gateway_lines, stripe_pull
from tests.support.files import PAYMENTS


@pytest.fixture
def pull(paying_runtime, clock, simulator, monkeypatch):
    """Pulling began on the morning of 10 November."""
    monkeypatch.setattr(asking, "PAUSES_S", (0, 0))
    clock.set("2026-11-10 08:00")
    assert stripe_pull.job.run(paying_runtime) is None
    return lambda: stripe_pull.job.run(paying_runtime)


@pytest.fixture
def intent(pull, simulator, trueup, files):
    """A charge of that morning, which the shop has on record."""
    intent = simulator.intents.plant("100.00 USD", {})
    row = f"p1,101,{intent['id']},captured,100,USD,2026-11-10 08:00,\n"
    trueup("payments", "import", files.write(PAYMENTS + row))
    return intent


def lines(db):
    return db.run(lambda tx: tx.rows("SELECT type, outcome, payout_ref FROM settlement_line ORDER BY id"))


def test_with_no_gateway_key_nothing_is_pulled(runtime):
    assert stripe_pull.job.run(runtime) is None


def test_missed_days_are_caught_up_page_by_page(pull, simulator, clock, db, books):
    for _ in range(101):
        simulator.balance.adjust("-1 USD")
    clock.set("2026-11-12 12:00")
    simulator.balance.adjust("-1 USD")
    clock.set("2026-11-13 00:10")
    assert pull() == "Days pulled: 2. Payouts itemized: 0."
    assert len(lines(db)) == 101
    clock.set("2026-11-13 01:00")
    pull()
    assert (len(lines(db)), pull()) == (102, None)
    covered = db.run(lambda tx: coverage.covered_days(tx, date(2026, 11, 1), date(2026, 11, 30)))
    assert covered == {"stripe": {date(2026, 11, day) for day in (10, 11, 12)}}


def test_a_payout_reaches_the_bank_with_its_lines(pull, simulator, intent, clock, db, books):
    clock.set("2026-11-11 08:00")
    pull()
    (payout,) = simulator.balance.pay_out(pending_too=True)
    clock.set("2026-11-12 08:00")
    assert pull() == "Days pulled: 1. Payouts itemized: 1."
    assert lines(db) == [("charge", "matched", payout), ("payout", "booked", payout)]
    assert books.balances() == {"sales": "100.00 USD", "gateway_fees": "2.00 USD", "bank_cash": "98.00 USD"}
    assert books.open_tickets() == []


def test_a_day_that_the_gateway_does_not_answer_for_is_pulled_later(pull, simulator, intent, clock, db):
    clock.set("2026-11-11 08:00")
    simulator.faults.next("list_balance_transactions", "lost_reply", times=3)
    with pytest.raises(asking.GatewayUnavailable):
        pull()
    assert lines(db) == []
    pull()
    assert lines(db) == [("charge", "matched", None)]


def test_a_disputes_lines_are_booked_once_however_they_come(
    pull, paying_runtime, simulator, intent, clock, db, books
):
    dispute = simulator.disputes.open(intent["id"], "100.00 USD")
    for _ in range(2):
        db.run(lambda tx: tasks.enqueue(tx, "gateway_lines", {"dispute_ref": dispute["id"]}))
    gateway_lines.job.run(paying_runtime)
    assert [line.type for line in lines(db)] == ["dispute"]
    assert db.run(coverage.last_covered_day) is None

    clock.set("2026-11-11 08:00")
    pull()
    assert [line.type for line in lines(db)] == ["dispute", "charge"]
    assert books.balances()["chargebacks"] == "100.00 USD"
