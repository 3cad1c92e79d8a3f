"""What the calls that move money share: the caller's key on the way in, and the status on the way out."""

import hashlib
import json
from http import HTTPStatus

from flask import Response, g, jsonify, request
from pydantic import BaseModel
from structlog.contextvars import bind_contextvars

from app import payments
from app.api.caller import client, require_key
from app.api.requests import idempotency_key

_STATUSES = {"created": HTTPStatus.CREATED, "accepted": HTTPStatus.ACCEPTED, "found": HTTPStatus.OK}


def admit() -> None:
    """Runs before the body is read."""
    require_key()
    if request.method == "POST":
        g.idempotency_key = idempotency_key()


def caller(body: BaseModel) -> payments.Caller:
    """The fingerprint is of the body's meaning: order, spacing and spelt-out defaults do not change it."""
    meaning = json.dumps(
        [request.method, request.path, body.model_dump(exclude_defaults=True)], sort_keys=True
    )
    return payments.Caller(client().actor, g.idempotency_key, hashlib.sha256(meaning.encode()).hexdigest())


def respond(reply: payments.Reply) -> Response:
    bind_contextvars(payment_id=reply.body.get("payment_id", reply.body["id"]))
    response = jsonify(reply.body)
    response.status_code = _STATUSES[reply.outcome]
    if reply.replayed:
        response.headers["Idempotent-Replayed"] = "true"
    return response
