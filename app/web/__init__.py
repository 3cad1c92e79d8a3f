"""The dashboard. `pages` holds what people see; the modules beside it are what every page is made with."""

from app.web.application import create_app

__all__ = ["create_app"]
