"""A checkout that never charges twice, in the standard library alone.

API_URL=http://127.0.0.1:8000 API_KEY=tu_... python examples/checkout.py 101 450000 VND pm_card_visa
"""

import json
import os
import sys
import time
import uuid
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

# Longer than Trueup waits for the gateway, so that the usual answer to a slow gateway is a 202.
TIMEOUT_S = 15
ATTEMPTS = 5
POLLS = 120
PAUSE_S = 1

CONFIRMING = "Confirming your payment. Please do not pay again."


class NoAnswer(Exception):
    """The request may have taken effect."""


def call(path, body=None):
    # One key for all the attempts: that is what makes them safe.
    headers = {
        "Authorization": f"Bearer {os.environ['API_KEY']}",
        "Content-Type": "application/json",
        "Idempotency-Key": str(uuid.uuid4()),
    }
    request = Request(os.environ["API_URL"] + path, body and json.dumps(body).encode(), headers)
    for _ in range(ATTEMPTS):
        try:
            with urlopen(request, timeout=TIMEOUT_S) as response:
                return json.load(response)
        except HTTPError as error:
            if error.code < 500:
                sys.exit(f"Refused: {json.load(error)['detail']}")
        except (OSError, HTTPException):
            pass
        time.sleep(PAUSE_S)
    raise NoAnswer


def screen_for(payment):
    match payment["status"]:
        case "captured" | "authorized":
            return "Paid. Thank you."
        case "requires_action":
            return f"Continue at {payment['redirect_url']}"
        case "failed" | "canceled":
            return "You were not charged. Please try another way to pay."
        case _:
            return CONFIRMING


def check_out(order_id, amount_minor, currency, token):
    order = {"order_id": order_id, "amount_minor": int(amount_minor), "currency": currency}
    payment = call("/v1/payments", order | {"payment_method": token})
    print(screen_for(payment), flush=True)
    if screen_for(payment) != CONFIRMING:
        return
    for _ in range(POLLS):
        time.sleep(PAUSE_S)
        screen = screen_for(call(f"/v1/payments/{payment['id']}"))
        if screen != CONFIRMING:
            print(screen)
            return
    raise NoAnswer


if __name__ == "__main__":
    try:
        check_out(*sys.argv[1:])
    except NoAnswer:
        print("We are still confirming your payment, and will email you. Please do not pay again.")
