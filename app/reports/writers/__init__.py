"""One way to write any report, for each format."""

from collections.abc import Callable, Iterator

from app.reports.model import Report
from app.reports.writers.delimited import write_csv
from app.reports.writers.pdf import write_pdf
from app.reports.writers.terminal import write_table
from app.reports.writers.workbook import write_xlsx

WRITERS: dict[str, Callable[[Report], Iterator[bytes]]] = {
    "table": write_table,
    "csv": write_csv,
    "xlsx": write_xlsx,
    "pdf": write_pdf,
}
