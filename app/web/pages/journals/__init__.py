"""Journals: the list, each one's page, and the forms that post and correct them."""

from flask import Blueprint

from app.web.pages.journals import adjusting, browsing, sources

blueprint = Blueprint("journals", __name__, url_prefix="/journals")
blueprint.register_blueprint(browsing.blueprint)
blueprint.register_blueprint(adjusting.blueprint)
blueprint.register_blueprint(sources.blueprint)
