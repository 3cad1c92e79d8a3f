"""Cutting a report down to what a format can carry, and saying so."""

from collections.abc import Generator
from dataclasses import replace
from itertools import islice

from app.reports.model import Report, Row, Section


def capped(report: Report, max_rows: int) -> list[Section]:
    """Short sections stay whole. The long ones share the rows between them."""
    read = [_first(section, max_rows + 1) for section in report.sections]
    shares, left = {}, max_rows
    for done, index in enumerate(sorted(range(len(read)), key=lambda index: len(read[index]))):
        shares[index] = min(len(read[index]), left // (len(read) - done))
        left -= shares[index]
    return [
        replace(section, rows=rows[: shares[index]], is_cut=len(rows) > shares[index])
        for index, (section, rows) in enumerate(zip(report.sections, read, strict=True))
    ]


def _first(section: Section, count: int) -> list[Row]:
    rows = list(islice(section.rows, count))
    if isinstance(section.rows, Generator):
        # Its cursor must be closed before its connection goes back to the pool.
        section.rows.close()
    return rows


def cut_message(shown_rows: int) -> str:
    return (
        f"Only the first {shown_rows:,} rows are shown. Any total covers all of them. "
        "For the rest, choose fewer days or take the CSV."
    )
