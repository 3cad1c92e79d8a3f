import runpy
from pathlib import Path

import pytest

from app import payments
from tests.support.browser import serving

EXAMPLE = str(Path(__file__).parents[2] / "examples/checkout.py")


@pytest.fixture
def check_out(shop, paying_runtime, clock, monkeypatch, capsys):
    """Runs the example against a server. While it pauses, time passes and the sweeper runs."""

    def pause(_seconds):
        clock.advance(minutes=2)
        payments.sweep(paying_runtime)

    def run(token):
        example = runpy.run_path(EXAMPLE)["check_out"]
        example.__globals__["time"] = type("Time", (), {"sleep": pause})
        example("101", "450000", "VND", token)
        return capsys.readouterr().out.splitlines()

    with serving(shop.app) as url:
        monkeypatch.setenv("API_URL", url)
        monkeypatch.setenv("API_KEY", shop.key)
        monkeypatch.setenv("no_proxy", "*")
        yield run


def test_a_lost_reply_shows_confirming_and_then_paid(check_out, simulator):
    simulator.faults.next("confirm", "lost_reply")
    assert check_out("pm_card_visa") == [
        "Confirming your payment. Please do not pay again.",
        "Paid. Thank you.",
    ]
    assert check_out("pm_card_visa") == ["Paid. Thank you."]
    assert len(simulator.record.captures()) == 1


def test_a_decline_invites_another_try(check_out):
    assert check_out("pm_card_chargeDeclined") == ["You were not charged. Please try another way to pay."]
    assert check_out("pm_card_visa") == ["Paid. Thank you."]
