"""No sum mixes currencies, so every report is cut by currency first."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from app.money import Money

T = TypeVar("T", bound=Any)


def by_currency(rows: Iterable[T]) -> list[tuple[str, list[T]]]:
    """In the order of the alphabet, and within a currency in the order given."""
    grouped: defaultdict[str, list[T]] = defaultdict(list)
    for row in rows:
        grouped[row.currency].append(row)
    return sorted(grouped.items())


def counts(rows: Sequence[Any], *names: str) -> list[int]:
    """The sum of each of those columns."""
    return [int(sum(getattr(row, name) for row in rows)) for name in names]


def amounts(rows: Sequence[Any], currency: str, *names: str) -> list[Money]:
    return [Money(minor, currency) for minor in counts(rows, *names)]
