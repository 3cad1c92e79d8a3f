"""A report as plain tables for a terminal."""

import io
from collections.abc import Iterator

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from app.reports.model import Report, Section
from app.reports.spreadsheet import Cell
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
    """Width is scarce, so a column that is empty in every row is left out."""
    rows = [row.values for row in section.rows]
    used = [place for place in range(len(section.columns)) if any(row[place] is not None for row in rows)]

    def cells(values: list[Cell]) -> list[Text]:
        return [_text(report.notation.show(values[place])) for place in used]

    table = Table(box=box.SIMPLE, show_edge=False, pad_edge=False, show_footer=bool(section.total))
    totals = cells(section.total.values) if section.total else [Text()] * len(used)
    for column, total in zip((section.columns[place] for place in used), totals, strict=True):
        side: JustifyMethod = "right" if column.is_figure else "left"
        table.add_column(column.title, total, justify=side, max_width=_MAX_TEXT_WIDTH, overflow="fold")
    for row in rows:
        table.add_row(*cells(row))
    return table


def _text(text: str) -> Text:
    """People's text can hold neither markup nor a terminal's control codes."""
    return Text("".join(character if character.isprintable() else " " for character in text))
