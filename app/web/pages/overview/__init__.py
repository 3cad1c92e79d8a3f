"""The overview: what needs attention now."""

from flask import Blueprint, render_template

from app.access import Permission
from app.web.guard import requires

blueprint = Blueprint("overview", __name__)


@blueprint.get("/")
@requires(Permission.READ)
def show() -> str:
    return render_template("layout.html")
