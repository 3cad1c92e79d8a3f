"""Where the gateway reports."""

from apiflask import APIBlueprint
from flask import request

from app import payments
from app.api.caller import runtime
from app.api.objects import Receipt
from app.api.openapi import answers
from app.api.requests import read_body

# Several times the largest event that Stripe sends.
MAX_WEBHOOK_BYTES = 1024 * 1024

blueprint = APIBlueprint("webhooks", __name__, url_prefix="/webhooks", tag="Gateway")

_RECEIVED = {
    200: "Taken, even if it was a repeat or about something that is not ours.",
    400: "The signature is wrong or too old, or no signing secret is set.",
    413: f"The body is over {MAX_WEBHOOK_BYTES:,} bytes.",
    503: "It cannot be applied just now. Stripe will send it again.",
}


@blueprint.post("/stripe")
@blueprint.doc(responses=answers(Receipt, _RECEIVED))
def receive_stripe_event() -> dict[str, bool]:
    """Receive Stripe's events

    Give Stripe this address, and set `TRUEUP_STRIPE_WEBHOOK_SECRET` to the secret that it shows.
    Its signature stands in for an API key.
    """
    request.max_content_length = MAX_WEBHOOK_BYTES
    payments.receive_webhook(runtime(), read_body(request), request.headers.get("Stripe-Signature"))
    return {"received": True}
