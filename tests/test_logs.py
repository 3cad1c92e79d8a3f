import json
import subprocess
import sys

import pytest

from app.logs import scrub


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("Invalid key sk_live_51Habc", "Invalid key [redacted]"),
        ("whsec_a+b/c== rk_test_12345", "[redacted] [redacted]"),
        ("?secret=pi_3N_secret_Yx9&next=1", "?secret=pi_3N_secret_[redacted]&next=1"),
        ("Authorization: Bearer abc.def", "Authorization: Bearer [redacted]"),
        ("postgresql://trueup:p@ss@db/books", "postgresql://[redacted]@db/books"),
        ("host=db password=hunter2 user=x", "host=db password=[redacted] user=x"),
        ("4242424242424242", "[redacted]"),
        ("card 4242 4242 4242 4242, or 3782-822463-10005.", "card [redacted], or [redacted]."),
        ("/v1/payments/pm_4242424242424242", "/v1/payments/pm_[redacted]"),
    ],
)
def test_secrets_are_taken_out(text, scrubbed):
    assert scrub(text) == scrubbed


@pytest.mark.parametrize(
    "text",
    [
        "pay_0191234567890123456ab5be1c07d9",
        "task_id",
        "2026-11-11 14:00:05",
        "450,000 VND",
        "http://[::1]:8000/",
    ],
)
def test_ids_dates_and_amounts_stay(text):
    assert scrub(text) == text


def test_our_lines_and_libraries_lines_are_json_with_context_and_no_secret():
    script = """
import logging, structlog, app.logs
app.logs.configure()
structlog.contextvars.bind_contextvars(payment_id="pay_1")
structlog.get_logger().warning("ours", body={"client_secret": "x", "cards": [4242424242424242]}, attempt=2)
structlog.get_logger().info("too quiet for a command")
try:
    raise ValueError("sk_live_51Habc")
except ValueError:
    logging.getLogger("stripe").exception("Sent %s", "4242424242424242")
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    ours, theirs = map(json.loads, finished.stderr.splitlines())
    assert (ours["body"], ours["attempt"]) == ({"client_secret": "[redacted]", "cards": ["[redacted]"]}, 2)
    assert (theirs["event"], theirs["payment_id"], theirs["logger"]) == ("Sent [redacted]", "pay_1", "stripe")
    assert theirs["exception"].endswith("ValueError: [redacted]")
    assert finished.stdout == ""
