"""Logs: one JSON object a line on standard error, with secrets taken out, from libraries' lines too."""

import logging
import re
import sys
from collections.abc import Mapping

import structlog
from structlog.typing import EventDict, Processor

_REDACTED = "[redacted]"

_SECRET_FIELD = re.compile(r"secret|password|authorization|api_key|cookie", re.IGNORECASE)
_SECRET_TEXT = re.compile(
    r"""
      (?<![a-z0-9]) (?: sk | rk | whsec | tu ) _ [\w+/=-]{4,}          # API keys and signing secrets
    | (?<=_secret_) \w+                                                # a payment intent's client secret
    | (?<=bearer\ ) [\w.~+/=-]+
    | (?<=password=) [^\s&]+
    | (?<=://) [^\s/@:]* : [^\s/]+ (?=@)                               # the login in a URL
    | (?<![a-z0-9]) \d (?: [ -]? \d ){12,18} (?![a-z0-9])              # as many digits as a card number has
    """,
    re.VERBOSE | re.IGNORECASE,
)

# At INFO these narrate every statement or call. Trueup's own lines say the same with ids.
_TALKATIVE = ("alembic", "fontTools", "sqlalchemy", "stripe", "urllib3", "weasyprint")

_CONTEXT: list[Processor] = [
    structlog.contextvars.merge_contextvars,
    structlog.stdlib.add_log_level,
    structlog.stdlib.add_logger_name,
    structlog.processors.TimeStamper(fmt="iso", key="at"),
    structlog.processors.format_exc_info,
]


def configure() -> None:
    """Shows warnings and errors, which is what a command wants. Safe to repeat."""
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *_CONTEXT,
            _scrub_event,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )
    logging.getLogger().addHandler(_HANDLER)
    logging.captureWarnings(True)
    for library in _TALKATIVE:
        logging.getLogger(library).setLevel(logging.WARNING)
    # It warns of every tick that it skips, and a skipped tick loses nothing.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)


def set_level(level: str) -> None:
    """For the processes that run unattended."""
    logging.getLogger().setLevel(level.upper())


def scrub(text: str) -> str:
    return _SECRET_TEXT.sub(_REDACTED, text)


def _scrub_event(_logger: object, _level: str, event: EventDict) -> EventDict:
    return {name: _scrub_field(name, value) for name, value in event.items()}


def _scrub_field(name: str, value: object) -> object:
    if _SECRET_FIELD.search(name):
        return _REDACTED
    if isinstance(value, Mapping):
        return {scrub(str(key)): _scrub_field(str(key), item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_scrub_field(name, item) for item in value]
    if value is None or isinstance(value, float):
        return value
    text = scrub(str(value))
    return value if isinstance(value, int) and text != _REDACTED else text


def _scrub_library_event(logger: object, level: str, event: EventDict) -> EventDict:
    record = {name: event.pop(name) for name in ("_record", "_from_structlog")}
    return {**_scrub_event(logger, level, event), **record}


_HANDLER = logging.StreamHandler(sys.stderr)
_HANDLER.setFormatter(
    structlog.stdlib.ProcessorFormatter(
        processor=structlog.processors.JSONRenderer(), foreign_pre_chain=[*_CONTEXT, _scrub_library_event]
    )
)
