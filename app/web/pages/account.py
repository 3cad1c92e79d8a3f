"""The signed-in user's own page."""

from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import PasswordField, ValidationError
from wtforms.validators import EqualTo, InputRequired

from app.access import Permission, passwords, sessions, throttle, users
from app.db import Tx
from app.web import context, forms
from app.web.actions import Done, submit
from app.web.guard import requires

blueprint = Blueprint("account", __name__)

_NEW = {"autocomplete": "new-password"}


class ChangePasswordForm(forms.Form):
    current = PasswordField(
        "Current password", [InputRequired()], render_kw={"autocomplete": "current-password"}
    )
    new = PasswordField(
        "New password",
        [InputRequired()],
        description=f"At least {passwords.MIN_LENGTH} characters.",
        render_kw=_NEW,
    )
    again = PasswordField("New password again", [EqualTo("new", "The two do not match.")], render_kw=_NEW)

    def validate_current(self, field: PasswordField) -> None:
        user = context.user()
        context.runtime().db.run(lambda tx: throttle.count_attempt(tx, user.email, str(request.remote_addr)))
        if not passwords.matches(field.data, user.password):
            raise ValidationError("That is not your current password.")


@blueprint.route("/account", methods=["GET", "POST"])
@requires(Permission.READ)
def show() -> ResponseReturnValue:
    form, user = ChangePasswordForm(), context.user()

    def change(tx: Tx) -> Done:
        users.set_password(tx, users.get_user(tx, user.id), form.new.data)
        message = "Your password is changed, and your other sessions have ended."
        return Done(message, url_for("account.show"), then=lambda: sessions.renew(user))

    permissions = [permission for permission in Permission if user.may(permission)]
    return submit(form, change) or render_template("account/show.html", form=form, permissions=permissions)
