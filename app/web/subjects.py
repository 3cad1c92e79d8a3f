"""The page of each thing that a request or the audit log names, such as `journal:12`."""

from urllib.parse import quote

_PAGES = {
    "account": "/accounts/{}",
    "approval": "/approvals/{}",
    "bulk": "/tickets/bulk/{}",
    "import": "/settlements/{}",
    "journal": "/journals/{}",
    "line": "/settlements/lines/{}",
    "payment": "/payments/{}",
    "period": "/periods/{}",
    "refund": "/search?q={}",
    "ticket": "/tickets/{}",
}


def subject_url(subject: str | None) -> str | None:
    kind, _, name = (subject or "").partition(":")
    return _PAGES[kind].format(quote(name, safe="")) if name and kind in _PAGES else None
