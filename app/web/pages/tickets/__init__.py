"""The queue of tickets, and working them."""

from flask import Blueprint

from app.web.pages.tickets import bulk, exports, remedying, views

blueprint = Blueprint("tickets", __name__)
for page in (views, remedying, bulk, exports):
    blueprint.register_blueprint(page.blueprint, url_prefix="/tickets")
