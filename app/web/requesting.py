"""From a form to an action: its effect is shown back first, and then it is performed or left waiting."""

from collections.abc import Callable

from flask import render_template, request, url_for
from flask.typing import ResponseReturnValue

from app import approvals
from app.approvals import Action, Approval
from app.db import Tx
from app.refusals import Refusal
from app.web import context
from app.web.actions import Done, accepted, refuse, submit
from app.web.forms import Form
from app.web.subjects import subject_url

_REVIEW_FIELDS = ("csrf_token", "once", "seen", "edit")


def review(form: Form, build: Callable[[Tx], Action]) -> ResponseReturnValue | None:
    """The review page, or what follows its confirmation. None means that the form is to be shown."""
    if "edit" in request.form:
        return None
    if "seen" in request.form:
        return submit(form, lambda tx: _request(tx, build(tx), seen=request.form["seen"]))
    if not accepted(form):
        return None
    try:
        with context.runtime().db.transaction(context.user().email) as tx:
            action = build(tx)
            effect, waits = action.effect(tx), action.needs_second_signature(tx)
    except Refusal as refusal:
        refuse(form, refusal)
        return None
    typed = [(name, value) for name, value in request.form.items(multi=True) if name not in _REVIEW_FIELDS]
    return render_template("approvals/review.html", action=action, effect=effect, waits=waits, typed=typed)


def _request(tx: Tx, action: Action, *, seen: str) -> Done:
    approval = approvals.submit(tx, action, seen=seen)
    if approval.is_waiting:
        return Done(
            "Requested. Nothing changes until someone else approves it.", _page(approval), tone="busy"
        )
    return carried_out(approval, f"Done: {approval.title}.", subject_url(approval.outcome))


def carried_out(approval: Approval, message: str, url: str | None = None) -> Done:
    return Done(
        message, url or _page(approval), then=lambda: approvals.follow_up(context.runtime(), approval)
    )


def _page(approval: Approval) -> str:
    return url_for("approvals.show", approval_id=approval.id)
