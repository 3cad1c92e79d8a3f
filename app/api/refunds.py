"""Sending and reading refunds."""

from apiflask import APIBlueprint
from flask import Response

from app import payments
from app.api.caller import runtime
from app.api.fields import NewRefund
from app.api.objects import Refund
from app.api.openapi import answers
from app.api.replies import admit, caller, respond

blueprint = APIBlueprint("refunds", __name__, url_prefix="/v1", tag="Refunds")
blueprint.before_request(admit)

_REFUNDED = {
    201: "Created, and the gateway's answer is known.",
    202: "Created, and `pending` or `unknown`. It already counts against what is left to refund.",
    404: "There is no such payment.",
    409: "The payment has not been captured, or is disputed.",
    422: "The refund is too large, a field is invalid, or the key was used for another request.",
}


@blueprint.post("/payments/<path:payment_id>/refunds")
@blueprint.input(NewRefund, arg_name="body")
@blueprint.doc(responses=answers(Refund, _REFUNDED))
def create_refund(payment_id: str, body: NewRefund) -> Response:
    """Refund a payment

    In whole or in part. Each new key is a new refund, so keep the key until you have the answer.
    """
    return respond(payments.refund(runtime(), caller(body), payment_id, body.amount_minor, body.reason))


@blueprint.get("/refunds/<refund_id>")
@blueprint.doc(responses=answers(Refund, {200: "The refund.", 404: "There is no such refund."}))
def get_refund(refund_id: str) -> dict[str, object]:
    """Read a refund"""
    with runtime().db.transaction() as tx:
        return payments.get_refund(tx, refund_id).public()
