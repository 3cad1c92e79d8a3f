"""A transaction that waits for PostgreSQL only when it needs an answer."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import psycopg

from app.db.pipeline import Answer, Pipeline
from app.db.transaction import Query, Tx

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class PipelinedTx(Tx):
    """For small statements, given one at a time. It has no savepoints, streams or COPY."""

    pipeline: Pipeline

    def execute(self, query: Query, /, **params: object) -> int:
        return self._ask(query, params).rows_affected

    def send(self, query: Query, /, **params: object) -> None:
        self.pipeline.send(_text(query), params)

    def all(self, row: type[T], query: Query, /, **params: object) -> list[T]:
        return [row(**found._asdict()) for found in self._ask(query, params).rows]

    def first(self, row: type[T], query: Query, /, **params: object) -> T | None:
        return next(iter(self.all(row, query, **params)), None)

    def rows(self, query: Query, /, **params: object) -> list[Any]:
        return self._ask(query, params).rows

    def column(self, query: Query, /, **params: object) -> list[Any]:
        return [found[0] for found in self._ask(query, params).rows]

    def value(self, query: Query, /, **params: object) -> Any:
        return next(iter(self.column(query, **params)), None)

    def _ask(self, query: Query, params: dict[str, object]) -> Answer:
        return self.pipeline.ask(_text(query), params)


@contextmanager
def atomically(tx: PipelinedTx) -> Iterator[None]:
    """BEGIN goes with the first question, and COMMIT with the last writes."""
    tx.send("BEGIN")
    try:
        yield
    except BaseException:
        # A pipeline that has failed is closed, which rolls back too.
        with suppress(psycopg.Error):
            tx.execute("ROLLBACK")
        raise
    tx.execute("COMMIT")


def _text(query: Query) -> str:
    return query if isinstance(query, str) else query.as_string()
