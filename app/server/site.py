"""The dashboard and the API, as one WSGI application."""

from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from app import api, web
from app.runtime import Runtime


def create_site(runtime: Runtime) -> WSGIApplication:
    return beside_api(web.create_app(runtime), runtime)


def beside_api(dashboard: WSGIApplication, runtime: Runtime) -> WSGIApplication:
    """They are two applications, so that sessions, CSRF and HTML errors never touch an API call."""
    service = api.create_app(runtime)

    def dispatch(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        chosen = service if environ["PATH_INFO"].startswith(api.PREFIXES) else dashboard
        return chosen(environ, start_response)

    return dispatch
