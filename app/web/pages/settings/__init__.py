"""Settings that people change on a page."""

from app.web.pages.settings.views import blueprint

__all__ = ["blueprint"]
