"""Who is calling, and what serves them."""

from flask import current_app, g, request

from app.access import keys
from app.refusals import Refusal
from app.runtime import Runtime

RUNTIME = "trueup"


class Unauthorized(Refusal):
    pass


def runtime() -> Runtime:
    found: Runtime = current_app.extensions[RUNTIME]
    return found


def client() -> keys.ApiClient:
    found: keys.ApiClient = g.client
    return found


def require_key() -> None:
    """Asks the database every time, so that a revoked key stops working at once in every process."""
    scheme, _, key = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthorized("Send your API key in the header `Authorization: Bearer <key>`.")
    with runtime().db.autocommit() as tx:
        g.client = keys.authenticate(tx, key.strip())
    if g.client is None:
        raise Unauthorized("This API key is unknown, or has been revoked.")
