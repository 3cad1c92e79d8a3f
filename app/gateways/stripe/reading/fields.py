"""The forms that all of Stripe's objects share."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar

from app.gateways import (
    Page,
)
from app.gateways.stripe import units
from app.money import Money
from app.refusals import Invalid

T = TypeVar("T")
Json = dict[str, Any]

# What reading raises on JSON of another shape.
UNREADABLE = (LookupError, TypeError, ValueError, AttributeError, OverflowError, Invalid)


def page(read: Callable[[Json], T], found: Json, *, skip_unsupported: bool = False) -> Page[T]:
    """What is in a currency that Trueup never sends is another system's, and need not spoil its page."""
    listed = found["data"]
    kept = (item for item in listed if not skip_unsupported or units.is_supported(item["currency"]))
    return Page(tuple(map(read, kept)), listed[-1]["id"] if found["has_more"] else None)


def money(found: Json, field: str = "amount") -> Money:
    return units.from_stripe(found[field], found["currency"])


def moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def ref_of(link: Json | str | None) -> str | None:
    """A link is an id, or the whole object if it was expanded."""
    return link["id"] if isinstance(link, dict) else link


def within(found: Json, *path: str) -> Json:
    for name in path:
        found = found.get(name) or {}
    return found
