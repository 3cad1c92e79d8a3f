"""Periods: the month-end close, and proof that the books are sound."""

from flask import Blueprint

from app.web.pages.periods import month, summary

blueprint = Blueprint("periods", __name__, url_prefix="/periods")
blueprint.register_blueprint(summary.blueprint)
blueprint.register_blueprint(month.blueprint)
