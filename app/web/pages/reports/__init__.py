"""Accounts, reports and exports."""

from flask import Blueprint

from app.web.pages.reports import accounts, exports, open_items, views

blueprint = Blueprint("reports", __name__)
for part in (accounts, exports, open_items, views):
    blueprint.register_blueprint(part.blueprint)
