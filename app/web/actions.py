"""Changing things from a form, once, however many times the form is sent."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from flask import after_this_request, flash, request
from werkzeug.wrappers import Response

from app.db import Tx
from app.refusals import Invalid, Refusal
from app.web import context, errors, htmx
from app.web.forms import Form

# Far longer than the session that a form's CSRF token belongs to.
_REMEMBERED_FOR = timedelta(days=7)


class IncompleteForm(Invalid):
    pass


@dataclass(frozen=True, slots=True)
class Done:
    message: str
    url: str
    then: Callable[[], "Done | None"] | None = None
    """Runs after the commit, as a gateway call must. It may give a better answer than this one."""
    tone: str = "good"


Work = Callable[[Tx], Done]


def act(work: Work) -> Response:
    """Runs `work` in a transaction as the user. A repeat of the same form gets the first one's answer."""
    digest = _form_digest()
    done = context.runtime().db.run(lambda tx: _once(tx, digest, work), context.user().email)
    if done.then:
        done = done.then() or done
    flash(done.message, done.tone)
    return htmx.redirect(done.url)


def submit(form: Form, work: Work) -> Response | None:
    """`act`, if the form was sent and is valid. Otherwise show the form, which now says what is wrong."""
    if not accepted(form):
        return None
    try:
        return act(work)
    except Refusal as refusal:
        refuse(form, refusal)
        return None


def accepted(form: Form) -> bool:
    if form.validate_on_submit():
        return True
    if form.is_submitted():
        _answer_with(422)
    return False


def refuse(form: Form, refusal: Refusal) -> None:
    form.form_errors.append(str(refusal))
    _answer_with(errors.status_of(refusal))


def _answer_with(status: int) -> None:
    @after_this_request
    def set_status(response: Response) -> Response:
        if response.status_code == 200:
            response.status_code = status
        return response


def _form_digest() -> str:
    """Names this request. It covers the values too: a form that is changed and sent again is a new one."""
    if not request.form.get("once"):
        raise IncompleteForm("Part of the form is missing. Reload the page and try again.")
    files = [file.filename for file in request.files.values()]
    sent = [context.user().email, request.full_path, sorted(request.form.lists()), files]
    return hashlib.sha256(json.dumps(sent).encode()).hexdigest()


def _once(tx: Tx, digest: str, work: Work) -> Done:
    tx.lock(f"form:{digest}")
    if first := tx.first(Done, "SELECT message, url FROM form_submission WHERE digest = %(d)s", d=digest):
        return first
    done = work(tx)
    tx.execute(
        """
        WITH forgotten AS (
            DELETE FROM form_submission
            WHERE digest IN (SELECT digest FROM form_submission WHERE at < %(oldest)s FOR UPDATE SKIP LOCKED))
        INSERT INTO form_submission VALUES (%(digest)s, %(now)s, %(message)s, %(url)s)
        """,
        oldest=tx.now - _REMEMBERED_FOR,
        digest=digest,
        now=tx.now,
        message=done.message,
        url=done.url,
    )
    return done
