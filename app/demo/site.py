"""The usual site, marked as a demo and with the panel added."""

from wsgiref.types import WSGIApplication

from flask import Flask

from app import web
from app.api.reference import IS_DEMO
from app.demo import panel
from app.runtime import Runtime
from app.server.site import beside_api
from app.web.navigation import Link


def create_site(runtime: Runtime) -> WSGIApplication:
    site = beside_api(_dashboard(runtime), runtime)
    return lambda environ, start_response: site(environ | {IS_DEMO: True}, start_response)


def _dashboard(runtime: Runtime) -> Flask:
    app = web.create_app(runtime)
    app.register_blueprint(panel.blueprint)
    app.config["BANNER_TEMPLATES"].insert(0, "demo/banner.html")
    app.config["SIGNED_OUT_TEMPLATES"].append("demo/signed_out.html")
    app.config["SIDEBAR"][""] += (Link("Demo panel", "/demo", "flask-conical"),)
    # Browsers share cookies between ports, so one name would sign a visitor out of their other Trueup.
    app.config["SESSION_COOKIE_NAME"] = f"trueup_demo_{runtime.settings.data_dir.name}"
    return app
