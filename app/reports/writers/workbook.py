"""A report as XLSX: a sheet for each table, with real numbers and dates, and no formula anywhere."""

import io
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import groupby
from typing import Any

from app.money import MAX_MINOR, Money, exponent
from app.refusals import Invalid
from app.reports.model import Column, Report, Section
from app.reports.spreadsheet import Cell
from app.reports.writers.capping import capped

# A sheet holds ten times as many, but those would take minutes to write.
MAX_ROWS = 100_000
_MAX_SHEET_NAME_LENGTH = 31
_WIDTHS = {"text": 32, "code": 24, "day": 17, "figure": 18, "percent": 14}
_HEADING = {"bold": True, "bottom": 1, "bg_color": "#F0F1F5"}
_TOTAL = {"bold": True, "top": 1}


class TooLongForWorkbook(Invalid):
    pass


def write_xlsx(report: Report) -> Iterator[bytes]:
    from xlsxwriter import Workbook

    sections = capped(report, MAX_ROWS)
    if any(section.is_cut for section in sections):
        raise TooLongForWorkbook(f"A workbook takes {MAX_ROWS:,} rows. Choose fewer days, or take the CSV.")
    written = io.BytesIO()
    with Workbook(written, {"constant_memory": True}) as workbook:
        workbook.set_properties({"title": report.title, "author": report.made_by, "company": report.company})
        for title, same in groupby(sections, lambda section: section.title):
            _Sheet(workbook, report, title).write_table(list(same))
        if not sections:
            _Sheet(workbook, report, report.title).write_row(["Nothing to report."])
    yield written.getvalue()


class _Sheet:
    def __init__(self, workbook: Any, report: Report, title: str) -> None:
        name = " ".join(re.findall(r"[\w-]+", title))[:_MAX_SHEET_NAME_LENGTH]
        self._workbook, self._sheet = workbook, workbook.add_worksheet(name or None)
        self._zone = report.notation.zone
        self._formats: dict[str, Any] = {}
        self._row = 0
        self.write_row([" · ".join(filter(None, [report.company, title]))], bold=True, font_size=14)
        for particular in report.particulars:
            self.write_row(particular, font_color="#5F6676")
        self._row += 1

    def write_table(self, sections: Sequence[Section]) -> None:
        self._write_headings([Column("Currency", "day"), *sections[0].columns])
        for section in sections:
            for row in section.rows:
                self.write_row([section.currency, *row.values], bold=row.strong)
            if section.total:
                self.write_row([section.currency, *section.total.values], **_TOTAL)
        self._row += 1
        for section in sections:
            if section.note:
                self.write_row([section.currency, section.note], font_color="#5F6676")

    def write_row(self, values: Sequence[Cell], **style: object) -> None:
        for place, value in enumerate(values):
            self._write(place, value, style)
        self._row += 1

    def _write_headings(self, columns: Sequence[Column]) -> None:
        for place, column in enumerate(columns):
            self._sheet.set_column(place, place, _WIDTHS[column.kind])
            self._write(place, column.title, _HEADING | {"align": "right" if column.is_figure else "left"})
        self._sheet.repeat_rows(self._row)
        self._sheet.set_landscape()
        self._sheet.fit_to_pages(1, 0)
        self._row += 1
        self._sheet.freeze_panes(self._row, 0)

    def _write(self, place: int, value: Cell, style: dict[str, object]) -> None:
        """Always by a method that names the type: the general one takes text such as `=1+1` for a formula."""
        method, written, shape = self._typed(value)
        style = style | {"num_format": shape} | ({"align": "left"} if isinstance(value, date) else {})
        if str(style) not in self._formats:
            self._formats[str(style)] = self._workbook.add_format(style)
        method(self._row, place, written, self._formats[str(style)])

    def _typed(self, value: Cell) -> tuple[Any, object, str]:
        match value:
            case None:
                return self._sheet.write_blank, None, "General"
            case str():
                return self._sheet.write_string, value, "@"
            case Money() if abs(value.minor) > MAX_MINOR:
                # A number cell keeps fifteen digits, and would round this.
                return self._sheet.write_string, f"{value.major:f}", "@"
            case Money():
                return (
                    self._sheet.write_number,
                    value.major,
                    f"#,##0.{'0' * exponent(value.currency)}".rstrip("."),
                )
            case Decimal():
                return self._sheet.write_number, value / 100, "0.00%"
            case int():
                return self._sheet.write_number, value, "#,##0"
            case datetime():
                local = value.astimezone(self._zone).replace(tzinfo=None)
                return self._sheet.write_datetime, local, "yyyy-mm-dd hh:mm"
            case date():
                return self._sheet.write_datetime, value, "yyyy-mm-dd"
