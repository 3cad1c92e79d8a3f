"""The routes under /payments."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from app.access import Permission
from app.web.guard import requires
from app.web.pages.payments.listing import PAYMENTS

blueprint = Blueprint("payments", __name__, url_prefix="/payments")


@blueprint.get("")
@requires(Permission.READ)
def index() -> ResponseReturnValue:
    return PAYMENTS.respond("payments/index.html")
