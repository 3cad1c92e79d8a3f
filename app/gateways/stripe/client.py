"""Makes one call to Stripe, and decides what its reply proves."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import stripe
import stripe._util

from app.gateways import Answered, Call, Deadline, NotExecuted, Outcome, Refused, Unknown
from app.gateways.stripe import reading
from app.gateways.stripe.reading import UNREADABLE, Json
from app.gateways.stripe.transport import NoReply, NotSent, Transport, current_deadline

T = TypeVar("T")

# The version that `reading` understands. A newer SDK does not change it.
API_VERSION = "2026-12-16.endive"


class Client:
    def __init__(self, api_key: str, base_url: str) -> None:
        stripe.enable_telemetry = False
        # The SDK logs whole replies, client secrets included, and prints them if STRIPE_LOG is set.
        logging.getLogger("stripe").disabled = True
        stripe._util.STRIPE_LOG = None
        # It would still format them, five times a call.
        stripe._util.logfmt = lambda _fields: ""
        base = base_url.rstrip("/")
        self._sdk = stripe.StripeClient(
            api_key.strip(),
            stripe_version=API_VERSION,
            # An address left out would point at Stripe's public host.
            base_addresses={"api": base, "connect": base, "files": base, "meter_events": base},
            # A retry inside the SDK would hide a timeout behind whatever came after it.
            max_network_retries=0,
            http_client=Transport(base),
        )

    def call(
        self,
        operation: str,
        method: str,
        path: str,
        params: Mapping[str, Any],
        read: Callable[[Json], T],
        deadline: Deadline,
    ) -> Outcome[T]:
        started_s = time.monotonic()
        current_deadline.set(deadline)
        try:
            # Raw, because the SDK's objects cost more to build than the call costs to make.
            reply = self._sdk.raw_request(method, path, **params)
        except NotSent as error:
            return NotExecuted(str(error), _call(operation, started_s))
        except NoReply as error:
            return Unknown(str(error), _call(operation, started_s))
        except stripe.StripeError as error:
            return _judge(error, _call(operation, started_s, error.http_status, error.headers))
        except UNREADABLE:
            return Unknown("unreadable_reply", _call(operation, started_s))
        call = _call(operation, started_s, reply.code, reply.headers)
        try:
            return Answered(read(reply.data), call)
        except UNREADABLE:
            return Unknown("unreadable_reply", call)


def _call(
    operation: str, started_s: float, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Call:
    headers = headers or {}
    latency_ms = round((time.monotonic() - started_s) * 1000)
    replayed = headers.get("idempotent-replayed") == "true"
    return Call(operation, latency_ms, status, headers.get("request-id"), replayed)


def _judge(error: stripe.StripeError, call: Call) -> Refused | NotExecuted | Unknown:
    match error:
        case stripe.RateLimitError():
            return NotExecuted("rate_limited", call)
        case stripe.AuthenticationError() | stripe.PermissionError():
            return NotExecuted("unauthorized", call)
        case stripe.IdempotencyError():
            # Some earlier request ran under this key, and this reply does not say what it did.
            return Unknown("key_reused", call)
        case stripe.CardError() | stripe.InvalidRequestError():
            with suppress(*UNREADABLE):
                return _refusal(error.json_body, call)
        case _ if call.http_status == 409:
            return Unknown("key_in_use", call)
        case _ if call.http_status != 200:
            return Unknown("gateway_error", call)
    return Unknown("unreadable_reply", call)


def _refusal(body: Any, call: Call) -> Refused:
    error = body["error"]
    reason = reading.decline(error)
    intent = None
    # A no is still a no if the intent that came with it cannot be read.
    with suppress(*UNREADABLE):
        intent = reading.intent(error["payment_intent"])
    return Refused(
        reason.code,
        reason.message,
        call,
        intent,
        declined=error["type"] == "card_error",
        # A payment method that does not exist has the same code, and says nothing of the intent.
        missing=reason.code == "resource_missing" and error.get("param") != "payment_method",
    )
