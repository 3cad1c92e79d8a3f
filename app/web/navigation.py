"""The sidebar, and the addresses of the things that pages link to."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote, urlencode

from flask import request
from werkzeug.routing import PathConverter

from app.access import Permission

_MISREAD = re.compile(r"[%/\n]|^\.(?=\.?$)")
_ESCAPED = re.compile(r"%(25|2F|0A|2E)")


class Link(NamedTuple):
    title: str
    path: str
    icon: str
    permission: Permission = Permission.READ

    @property
    def is_current(self) -> bool:
        return request.path == self.path or request.path.startswith(f"{self.path}/")


SIDEBAR: dict[str, tuple[Link, ...]] = {
    "": (Link("Overview", "/", "layout-dashboard"),),
    "Payments": (
        Link("Payments", "/payments", "credit-card"),
        Link("Refunds", "/refunds", "undo-2"),
        Link("Unknown", "/unknown", "circle-help"),
    ),
    "Reconcile": (
        Link("Settlements", "/settlements", "file-check"),
        Link("Tickets", "/tickets", "inbox"),
        Link("Approvals", "/approvals", "signature"),
    ),
    "Books": (
        Link("Accounts", "/accounts", "landmark"),
        Link("Journals", "/journals", "book-open"),
        Link("Trial balance", "/trial-balance", "scale"),
        Link("Reports", "/reports", "chart-column"),
        Link("Periods", "/periods", "calendar-check"),
        Link("Chart of accounts", "/chart", "list-tree"),
    ),
    "System": (
        Link("Jobs", "/jobs", "timer"),
        Link("Events", "/events", "webhook"),
        Link("Audit log", "/audit", "scroll-text", Permission.READ_AUDIT),
        Link("Users", "/users", "users", Permission.MANAGE_USERS),
        Link("API keys", "/keys", "key-round", Permission.MANAGE_KEYS),
        Link("Settings", "/settings", "settings", Permission.MANAGE_SETTINGS),
    ),
}


class PaymentId(PathConverter):
    """Reads what `payment_url` writes, and also an id typed with plain slashes."""

    part_isolating = False

    def to_python(self, value: str) -> str:
        return _ESCAPED.sub(lambda escape: unquote(escape[0]), value)


def payment_url(payment_id: str) -> str:
    """An imported payment's id is the shop's own text, and can hold any character.

    The server decodes a path before it is routed, and a browser drops `..` from it. What either would take
    for part of the address is escaped twice, so that the id `7/refund` is not the refund page of payment 7.
    """
    segment = _MISREAD.sub(lambda found: f"%{ord(found[0]):02X}", payment_id)
    return f"/payments/{quote(segment, safe='')}"


def current_url() -> str:
    """Unlike `request.full_path`, it keeps a `#` or `?` in a payment's id encoded."""
    return f"{quote(request.path)}?{urlencode(list(request.args.items(multi=True)))}".rstrip("?")


def here(**changes: object) -> str:
    """This page's first rows, with these arguments changed. None removes one."""
    kept = {name: values for name, values in request.args.lists() if name not in ("after", "before")}
    query = urlencode(
        {name: value for name, value in (kept | changes).items() if value is not None}, doseq=True
    )
    return f"{quote(request.path)}?{query}".rstrip("?")
