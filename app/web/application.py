"""Putting the dashboard together."""

import pkgutil
from importlib import import_module

from flask import Flask, Response, request

from app import resources
from app.access import sessions
from app.runtime import Runtime
from app.web import errors, guard, htmx, pages, templating

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_HTTPS_ONLY_FOR_S = 365 * 24 * 60 * 60


def create_app(runtime: Runtime) -> Flask:
    app = Flask(
        __name__, static_folder=resources.folder("static"), template_folder=resources.folder("templates")
    )
    app.extensions["runtime"] = runtime
    htmx.install(app)
    sessions.install(app, runtime)
    guard.install(app)
    errors.install(app)
    templating.install(app)
    app.after_request(_add_headers)
    for module in pkgutil.iter_modules(pages.__path__, f"{pages.__name__}."):
        app.register_blueprint(import_module(module.name).blueprint)
    return app


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.is_secure:
        response.headers["Strict-Transport-Security"] = f"max-age={_HTTPS_ONLY_FOR_S}"
    if request.endpoint != "static":
        # Back must not show old figures as new, or anything at all after signing out.
        response.headers["Cache-Control"] = "no-store"
    return response
