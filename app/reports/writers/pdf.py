"""A report as PDF."""

import base64
import threading
from collections.abc import Iterator
from functools import cache

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from app import resources
from app.refusals import Unavailable
from app.reports.model import Report
from app.reports.writers.capping import capped, cut_message

# Some thirty pages. WeasyPrint lays a table out slowly, and keeps the memory that it took.
MAX_ROWS = 1_000
# Pango's font maps are not safe to share between threads, and two layouts at once would finish no sooner.
_ONE_AT_A_TIME = threading.Lock()


class PdfUnavailable(Unavailable):
    pass


def write_pdf(report: Report) -> Iterator[bytes]:
    try:
        # It loads Pango as it is imported, which nothing but a PDF should wait for or depend on.
        from weasyprint import HTML
        from weasyprint.text.fonts import FontConfiguration
        from weasyprint.urls import URLFetcher
    except OSError as error:
        raise PdfUnavailable(
            "PDFs need Pango. On Debian, install libpango-1.0-0, libpangoft2-1.0-0 and libharfbuzz-subset0."
        ) from error

    markup = _template().render(report=report, sections=capped(report, MAX_ROWS), cut_message=cut_message)
    with _ONE_AT_A_TIME:
        # The default fetcher would read any file or address that found its way into the document.
        document = HTML(string=markup, url_fetcher=URLFetcher(allowed_protocols={"data"}))
        written: bytes = document.write_pdf(font_config=FontConfiguration())
    yield written


@cache
def _template() -> Template:
    loader = FileSystemLoader(resources.folder("templates") / "reports" / "print")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html", globals={"font": _font})


def _font(subset: str) -> str:
    """The dashboard's typeface, so that a PDF looks the same whichever fonts the machine has."""
    path = resources.folder("static") / "vendor" / "inter" / f"inter-{subset}-wght-normal.woff2"
    return f"data:font/woff2;base64,{base64.b64encode(path.read_bytes()).decode()}"
