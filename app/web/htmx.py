"""All that the dashboard knows of htmx on the server."""

from flask import Flask, Response
from flask import redirect as plain_redirect
from htmx_flask import Htmx, make_response, request
from werkzeug.wrappers import Response as AnyResponse


def install(app: Flask) -> None:
    Htmx(app)
    app.after_request(_vary)


def is_partial() -> bool:
    """Boosted and history requests come from htmx too, and need a whole page."""
    return bool(request.htmx) and not request.htmx.boosted and not request.htmx.history_restore_request


def redirect(url: str) -> AnyResponse:
    """Takes the whole window there, whoever asked."""
    response: AnyResponse = make_response("", redirect=url) if is_partial() else plain_redirect(url, 303)
    return response


def _vary(response: Response) -> Response:
    response.vary.add("HX-Request")
    return response
