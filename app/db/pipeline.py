"""Sends statements to PostgreSQL several at a time, through libpq's pipeline mode.

psycopg's own `pipeline()` writes to the socket and sets up a cursor for each statement, and so takes three
times as long as this does.
"""

import re
import select
from collections import namedtuple
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

_PLACEHOLDER = re.compile(r"%\((\w+)\)s|%%")
# Several times what the payment code has. Only SQL that is built from values could reach it.
_MAX_STATEMENTS = 1_000


@dataclass(frozen=True, slots=True)
class Answer:
    # Named tuples.
    rows: list[Any]
    rows_affected: int


class Pipeline:
    """Owns its connection, and prepares each statement on it once."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self._libpq = connection.pgconn
        self._libpq.enter_pipeline_mode()
        self._adapter = Transformer(connection)
        # Names, by text and parameter types.
        self._prepared: dict[tuple[bytes, object], bytes] = {}
        self._unanswered = 0
        self._failed = False

    @property
    def is_reusable(self) -> bool:
        """PostgreSQL skips what follows an error, so after one it is not known what has been prepared."""
        is_clean = not (self._failed or self._unanswered or self.connection.closed)
        return is_clean and len(self._prepared) < _MAX_STATEMENTS

    def send(self, query: str, params: Mapping[str, object]) -> None:
        """It leaves with the next `ask`, which also raises its error."""
        text, names = _numbered(query) if params else (query.encode(), ())
        values = self._adapter.dump_sequence([params[name] for name in names], [PyFormat.AUTO] * len(names))
        key = (text, self._adapter.types)
        if key not in self._prepared:
            self._prepared[key] = f"statement_{len(self._prepared)}".encode()
            self._libpq.send_prepare(self._prepared[key], text, self._adapter.types)
            self._unanswered += 1
        self._libpq.send_query_prepared(self._prepared[key], values, self._adapter.formats)
        self._unanswered += 1

    def ask(self, query: str, params: Mapping[str, object]) -> Answer:
        if self._failed:
            raise psycopg.errors.InFailedSqlTransaction("An earlier statement of this transaction failed.")
        self.send(query, params)
        self._failed = True
        result = self._exchange()
        self._failed = False
        self._adapter.set_pgresult(result)
        row = _row_type(tuple(map(result.fname, range(result.nfields))))
        return Answer(self._adapter.load_rows(0, result.ntuples, row._make), result.command_tuples or 0)

    def _exchange(self) -> PGresult:
        """Returns the last statement's result."""
        self._libpq.pipeline_sync()
        while self._libpq.flush():
            self._wait_for(select.POLLIN | select.POLLOUT)
        results = [self._receive() for _ in range(self._unanswered + 1)]
        self._unanswered = 0
        # The very last is the sync's own.
        return results[-2]

    def _receive(self) -> PGresult:
        # libpq puts a None after each statement's result.
        result = self._next() or self._next()
        if result is None:
            raise psycopg.OperationalError("The connection was lost.")
        if result.status == ExecStatus.FATAL_ERROR:
            raise error_from_result(result)
        return result

    def _next(self) -> PGresult | None:
        while self._libpq.is_busy():
            self._wait_for(select.POLLIN)
        return self._libpq.get_result()

    def _wait_for(self, events: int) -> None:
        """A lock may take any time. The connection's keepalives end the wait if the server has gone."""
        poller = select.poll()
        poller.register(self._libpq.socket, events)
        poller.poll()
        self._libpq.consume_input()


@lru_cache(_MAX_STATEMENTS)
def _numbered(query: str) -> tuple[bytes, tuple[str, ...]]:
    """The text with `$1` for `%(name)s`, and the names in that order."""
    names = tuple(dict.fromkeys(filter(None, _PLACEHOLDER.findall(query))))
    return (query % {name: f"${number}" for number, name in enumerate(names, 1)}).encode(), names


@lru_cache(_MAX_STATEMENTS)
def _row_type(columns: tuple[bytes, ...]) -> Any:
    return namedtuple("Row", [column.decode() for column in columns], rename=True)
