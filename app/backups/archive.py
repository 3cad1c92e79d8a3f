"""Writing and loading pg_dump's archives."""

import os
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from typing import IO

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from app import audit
from app.db import Tx, programs, schema, system_clock
from app.refusals import Conflict, Invalid, Unavailable

_MAGIC = b"PGDMP"
# Logins differ from one cluster to the next. Migrating grants the application role its rights again.
_PORTABLE = ("--no-owner", "--no-privileges", "--no-password")
_MAX_REASON_LENGTH = 500


class BackupExists(Conflict):
    pass


class NothingToBackUp(Conflict):
    pass


class NotABackup(Invalid):
    pass


class BackupToolFailed(Unavailable):
    pass


def back_up(url: str, path: Path, actor: str) -> None:
    """One consistent moment, of any schema, while Trueup runs. The file appears whole or not at all."""
    if path.exists():
        raise BackupExists(f"{path} already exists. Choose another name: a backup is never overwritten.")
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.") as draft:
        _record(url, path, actor)
        _run("pg_dump", url, "--format=custom", stdout=draft.file)
        os.fsync(draft.fileno())
        path.hardlink_to(draft.name)


def require_backup(url: str, path: Path) -> None:
    with path.open("rb") as file:
        is_archive = file.read(len(_MAGIC)) == _MAGIC
    if not (is_archive and b" TABLE public routines_version " in _run("pg_restore", url, "--list", path)):
        raise NotABackup(f"{path} was not made by `trueup backup`.")


def load(url: str, path: Path) -> None:
    """All or nothing."""
    _run("pg_restore", url, "--single-transaction", "--no-comments", path)


def _record(url: str, path: Path, actor: str) -> None:
    """Before the dump, so that the archive holds this row and a restore can tell how old it is."""
    with schema.connect(url) as connection:
        tx = Tx(connection, system_clock(), actor)
        if not tx.value("SELECT to_regclass('audit_log')"):
            raise NothingToBackUp("This database has no Trueup tables, so there is nothing to back up.")
        audit.record(tx, "backup.started", "database", file=path.name)


def _run(program: str, url: str, *arguments: str | Path, stdout: IO[bytes] | int = subprocess.PIPE) -> bytes:
    with closing(schema.connect(url)) as connection:
        executable = programs.client(program, connection.info.server_version // 10_000)
    login = conninfo_to_dict(url)
    # Anyone on the machine can read a command line.
    password = {"PGPASSWORD": str(login.pop("password"))} if "password" in login else {}
    words = [word.absolute() if isinstance(word, Path) else word for word in arguments]
    finished = subprocess.run(
        [executable, *_PORTABLE, "--dbname", make_conninfo("", **login), *words],
        env=os.environ | password,
        stdout=stdout,
        stderr=subprocess.PIPE,
        check=False,
    )
    if finished.returncode:
        reason = finished.stderr.decode(errors="replace").strip()[:_MAX_REASON_LENGTH]
        raise BackupToolFailed(f"Nothing was kept, because {program} failed: {reason}")
    return finished.stdout
