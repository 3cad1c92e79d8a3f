"""Files that the inbox could not import. An alert fires while any stands."""

from dataclasses import dataclass
from datetime import datetime

from app import audit
from app.db import Tx

_SHOWN = 50


@dataclass(frozen=True, slots=True)
class RefusedFile:
    id: int
    name: str
    message: str
    refused_at: datetime


def standing(tx: Tx) -> list[RefusedFile]:
    return tx.all(
        RefusedFile,
        """
        SELECT id, name, message, refused_at FROM refused_file WHERE dismissed_at IS NULL
        ORDER BY id DESC LIMIT %(shown)s
        """,
        shown=_SHOWN,
    )


def record(tx: Tx, name: str, message: str) -> None:
    tx.execute(
        """
        INSERT INTO refused_file (name, source, message, refused_at)
        VALUES (%(name)s, 'inbox', %(why)s, %(now)s)
        ON CONFLICT (name) WHERE dismissed_at IS NULL DO UPDATE SET message = excluded.message
        """,
        name=name,
        why=message,
        now=tx.now,
    )


def resolve(tx: Tx, name: str) -> bool:
    query = "UPDATE refused_file SET dismissed_at = %(now)s WHERE name = %(name)s AND dismissed_at IS NULL"
    return bool(tx.execute(query, now=tx.now, name=name))


def dismiss(tx: Tx, refusal_id: int) -> None:
    name = tx.value("SELECT name FROM refused_file WHERE id = %(id)s AND dismissed_at IS NULL", id=refusal_id)
    if name and resolve(tx, name):
        audit.record(tx, "refused_file.dismissed", f"refused_file:{refusal_id}", name=name)
