"""The address of a payment's page. An imported payment's id is the shop's own text, and can hold anything."""

import re
from urllib.parse import quote, unquote

_MISREAD = re.compile(r"[%/\n]|^\.(?=\.?$)")
_ESCAPED = re.compile(r"%(25|2F|0A|2E)")


def payment_url(payment_id: str) -> str:
    """The server decodes a path before it is routed, and a browser drops `..` from it.

    What either would take for part of the address is escaped twice, so that the id `7/refund` is not the
    refund page of payment 7.
    """
    segment = _MISREAD.sub(lambda found: f"%{ord(found[0]):02X}", payment_id)
    return f"/payments/{quote(segment, safe='')}"


def payment_id_in(segment: str) -> str:
    """From that part of the address, as the server has decoded it."""
    return _ESCAPED.sub(lambda escape: unquote(escape[0]), segment)
