"""A report as plain tables for a terminal."""

import io
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from app.reports.model import Report, Row, Section
from app.reports.writers.capping import capped, cut_message

MAX_ROWS = 5_000
# Never the terminal's own width: a figure that is folded or cut to fit reads as another figure.
_WIDTH = 1_000
_MAX_TEXT_WIDTH = 60


def write_table(report: Report) -> Iterator[bytes]:
    written = io.StringIO()
    console = Console(file=written, width=_WIDTH, color_system=None, markup=False, emoji=False)
    console.print(_text(" · ".join(filter(None, [report.company, report.title]))))
    for label, value in report.particulars:
        console.print(_text(f"{label}: {value}"))
    for section in capped(report, MAX_ROWS):
        console.line()
        console.print(_text(" · ".join(filter(None, [section.title, section.currency]))))
        table = _table(report, section)
        if table.row_count:
            console.print(table)
        for remark in filter(None, [section.is_cut and cut_message(table.row_count), section.note]):
            console.print(remark)
    if not report.sections:
        console.print("\nNothing to report.")
    yield written.getvalue().encode()


def _table(report: Report, section: Section) -> Table:
    def cells(row: Row) -> list[Text]:
        return [_text(report.notation.show(value)) for value in row.values]

    totals = cells(section.total) if section.total else [Text()] * len(section.columns)
    columns = [
        Column(
            c.title,
            total,
            justify="right" if c.is_figure else "left",
            max_width=_MAX_TEXT_WIDTH,
            overflow="fold",
        )
        for c, total in zip(section.columns, totals, strict=True)
    ]
    table = Table(*columns, box=box.SIMPLE, show_edge=False, pad_edge=False, show_footer=bool(section.total))
    for row in section.rows:
        table.add_row(*cells(row))
    return table


def _text(text: str) -> Text:
    """People's text can hold neither markup nor a terminal's control codes."""
    return Text("".join(character if character.isprintable() else " " for character in text))
