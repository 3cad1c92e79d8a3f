"""Files for spreadsheets, in which people's text stays text."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import chain

from app.money import Money

Cell = str | int | Decimal | Money | date | datetime | None

_FORMULA_STARTS = ("=", "+", "-", "@")
_CHUNK_CHARACTERS = 64 * 1024


def csv_cell(value: Cell) -> str:
    """An amount is a bare number in major units, so its currency needs a column of its own."""
    match value:
        case None:
            return ""
        case str() if value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r", "\n")):
            return f"'{value}"
        case Money():
            return f"{value.major:f}"
        case Decimal():
            return f"{value:f}"
        case datetime():
            return value.isoformat(" ", "seconds")
        case _:
            return str(value)


def csv_chunks(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Iterator[str]:
    """The file a piece at a time, so that its length costs no memory."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    for row in chain([header], rows):
        writer.writerow(map(csv_cell, row))
        if buffer.tell() >= _CHUNK_CHARACTERS:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()
