"""XLSX workbooks."""

import re
import zlib
from collections.abc import Collection, Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from app.reconciliation.readers import limits
from app.reconciliation.readers.table import Block, Table, UnreadableFile

_BLOCK_ROWS = 20_000
_PIECE_BYTES = 2**22
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
# A spreadsheet keeps 15 digits. What lies beyond them, or past nine decimals, is the noise of its arithmetic.
_DIGITS = 15
_DECIMALS = 9


class Worksheet(Table):
    def __init__(self, sheet: CalamineSheet) -> None:
        self._sheet = sheet
        head = [[_text(cell) for cell in row] for row in islice(self._rows(), limits.MAX_HEAD_ROWS)]
        super().__init__(head, sheet.total_height + 1)

    def blocks(self, amounts: Collection[int] = ()) -> Iterator[Block]:
        number = self.header_index + 2
        rest = islice(self._rows(), self.header_index + 1, None)
        while rows := list(islice(rest, _BLOCK_ROWS)):
            columns = [
                pa.array(map(_amount if position in amounts else _text, cells), pa.string())
                for position, cells in enumerate(zip(*rows, strict=True))
            ]
            yield Block(np.arange(number, number + len(rows)), columns)
            number += len(rows)

    def _rows(self) -> Iterator[list[object]]:
        return iter(self._sheet.iter_rows())  # type: ignore[arg-type]


def worksheets(path: Path) -> list[Table]:
    try:
        _check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheets = [
                workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names
            ]
    except (BadZipFile, CalamineError, EOFError, RuntimeError, zlib.error) as error:
        raise UnreadableFile(
            "This is a damaged XLSX workbook, or a ZIP archive to be unpacked first."
        ) from error
    if not any(sheet.height for sheet in sheets):
        raise UnreadableFile("This file is empty.")
    return [Worksheet(sheet) for sheet in sheets if sheet.height]


def _check_size(path: Path) -> None:
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
            raise limits.FileTooLarge(
                f"{limits.MAX_WORKBOOK_BYTES // limits.GIB} GiB for an unpacked workbook"
            )
        cells = sum(_area(archive, name) for name in archive.namelist() if "worksheets/" in name)
    if cells > limits.MAX_WORKBOOK_CELLS:
        raise limits.FileTooLarge(f"{limits.MAX_WORKBOOK_CELLS:,} cells in a workbook (CSV holds more)")


def _area(archive: ZipFile, name: str) -> int:
    """One stray value in a far corner makes the whole rectangle take memory."""
    width = height = 0
    with archive.open(name) as xml:
        while piece := xml.read(_PIECE_BYTES):
            if cells := _FILLED_CELL.findall(piece):
                letters, numbers = zip(*cells, strict=True)
                width = max(width, *map(_column_number, set(letters)))
                height = max(height, *map(int, set(numbers)))
    return width * height


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _text(cell: object) -> str:
    return f"{cell:.{_DIGITS}G}" if isinstance(cell, float) else str(cell)


def _amount(cell: object) -> str:
    """A number cell has no decimal mark, so it is written with none: 1.5 becomes `15e-1`."""
    if not isinstance(cell, float) or not cell % 1 or not np.isfinite(cell):
        return _text(cell)
    whole, _, fraction = f"{Decimal(_text(round(cell, _DECIMALS))):f}".partition(".")
    return f"{whole}{fraction}e-{len(fraction)}"
