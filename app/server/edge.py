"""What every request passes through: where it really came from, its id, and its line in the log."""

import logging
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from ipaddress import IPv4Network, IPv6Network, ip_address
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import structlog
from werkzeug.middleware.proxy_fix import ProxyFix

# Asked for all day long, and of interest only when they fail.
_ROUTINE_PATHS = ("/static/", "/healthz", "/readyz", "/metrics")

log = structlog.get_logger()


def behind_proxies(
    application: WSGIApplication, proxies: Sequence[IPv4Network | IPv6Network]
) -> WSGIApplication:
    """Believes the last value of each X-Forwarded header, and only from a trusted proxy."""
    forwarded = ProxyFix(application, x_for=1, x_proto=1, x_host=1)

    def handle(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        peer = ip_address(environ["REMOTE_ADDR"])
        chosen = forwarded if any(peer in network for network in proxies) else application
        return chosen(environ, start_response)

    return handle


def logged(application: WSGIApplication) -> WSGIApplication:
    def handle(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        started = time.monotonic()
        request_id = environ["trueup.request_id"] = f"req_{secrets.token_hex(12)}"
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(request_id=request_id)

        def respond(
            status: str, headers: list[tuple[str, str]], error: Any = None
        ) -> Callable[[bytes], object]:
            _log_request(environ, status, time.monotonic() - started)
            return start_response(status, [*headers, ("X-Request-Id", request_id)], error)

        return application(environ, respond)

    return handle


def _log_request(environ: WSGIEnvironment, status: str, duration_s: float) -> None:
    """Without the query, where a search would put a customer's address."""
    routine = environ["PATH_INFO"].startswith(_ROUTINE_PATHS) and status.startswith(("2", "3"))
    log.log(
        logging.DEBUG if routine else logging.INFO,
        "request",
        method=environ["REQUEST_METHOD"],
        path=environ["PATH_INFO"],
        status=int(status.partition(" ")[0]),
        duration_ms=round(duration_s * 1000, 1),
        client=environ["REMOTE_ADDR"],
    )
