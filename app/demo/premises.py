"""A folder and an empty database that are this demo's alone."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from app.db import private, schema
from app.db.cluster import locked
from app.refusals import Unavailable

MAX_DEMOS = 20


class TooManyDemos(Unavailable):
    pass


@contextmanager
def own_folder(data_dir: Path) -> Iterator[Path]:
    """The first of `demo/1`, `demo/2`… that no running demo holds."""
    data_dir = data_dir.expanduser().absolute()
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as holding:
        folder = _hold_a_folder(data_dir / "demo", holding)
        if files_of(folder).exists():
            shutil.rmtree(files_of(folder))
        files_of(folder).mkdir()
        yield folder


def files_of(folder: Path) -> Path:
    """Where the gateway and the old checkout leave their files."""
    return folder / "files"


@contextmanager
def empty_database(folder: Path) -> Iterator[str]:
    """The simulator forgets its charges when it stops, so the books of an earlier run are of no use."""
    with private.running(folder, "synchronous_commit=off") as server_url:
        with schema.connect(server_url) as connection:
            connection.autocommit = True
            connection.execute("DROP DATABASE IF EXISTS demo WITH (FORCE)")
            connection.execute("CREATE DATABASE demo")
        url = server_url.replace("/postgres?", "/demo?", 1)
        schema.migrate(url)
        yield schema.restricted(url)


def _hold_a_folder(parent: Path, holding: ExitStack) -> Path:
    for number in range(1, MAX_DEMOS + 1):
        folder = parent / str(number)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(BlockingIOError):
            holding.enter_context(locked(folder / "in-use", fcntl.LOCK_EX | fcntl.LOCK_NB))
            return folder
    raise TooManyDemos(f"{MAX_DEMOS} demos are running already. Stop one of them first.")
