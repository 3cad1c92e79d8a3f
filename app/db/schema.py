"""Brings a database to the schema that this code expects.

Tables change through Alembic revisions, which run the files in `sql/migrations`. Functions, triggers, views
and grants stand once each in `sql/routines`, and are applied again whenever their text changes.
"""

import hashlib
from pathlib import Path

import psycopg
import sqlalchemy
from alembic import command
from alembic.config import Config

from app import resources


def migrate(url: str) -> None:
    """All or nothing, and safe to run from several processes at once."""
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://", creator=lambda: psycopg.connect(url), poolclass=sqlalchemy.NullPool
    )
    with engine.begin() as connection:
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtextextended('migrate', 0))")
        # Fail rather than queue behind a long transaction, with every payment queued behind us.
        connection.exec_driver_sql("SET LOCAL lock_timeout = '10s'")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(resources.folder("sql") / "migrations"))
        command.upgrade(config, "head")
        _apply_routines(connection)


def run_files(connection: sqlalchemy.Connection, folder: Path) -> None:
    for path in sorted(folder.glob("*.sql")):
        # With no parameters, neither `:name` nor `%` means anything to the driver.
        connection.exec_driver_sql(path.read_text("utf-8"), execution_options={"no_parameters": True})


def digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.rglob("*.sql")))).hexdigest()


def _apply_routines(connection: sqlalchemy.Connection) -> None:
    folder = resources.folder("sql") / "routines"
    current = digest(folder)
    if connection.exec_driver_sql("SELECT digest FROM routines_version").scalar() != current:
        run_files(connection, folder)
        connection.exec_driver_sql("UPDATE routines_version SET digest = %s", (current,))
