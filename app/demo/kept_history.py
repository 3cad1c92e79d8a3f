"""The history takes a while to make, so both sides of it are kept: the books, and the gateway's record."""

import threading
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path

import click

from app import resources
from app.db import Database, schema
from app.demo import history, premises
from app.demo.agenda import Agenda
from app.runtime import Runtime
from app.simulator import Simulator

DATABASE = "history"
_ENDS_AGO = timedelta(hours=1)
# After this the shop would be missing a day's file.
_FRESH_FOR = timedelta(hours=20)


@dataclass(frozen=True, slots=True)
class KeptHistory:
    ended_at: datetime
    gateway_record: bytes


def recall(folder: Path) -> KeptHistory | None:
    """None unless this version of Trueup made it, and lately."""
    path = _path(folder)
    if not path.exists():
        return None
    ended_at = datetime.fromtimestamp(path.stat().st_mtime, UTC) - _ENDS_AGO
    is_fresh = _ENDS_AGO <= datetime.now(UTC) - ended_at < _FRESH_FOR
    return KeptHistory(ended_at, path.read_bytes()) if is_fresh else None


def make(folder: Path, server_url: str, stopping: threading.Event) -> KeptHistory | None:
    """None if it was stopped. The record is written last, so it stands for finished books."""
    click.echo("Making a month of sample books. The next start will be quicker.", err=True)
    for stale in folder.glob("gateway-*"):
        stale.unlink()
    end = datetime.now(UTC) - _ENDS_AGO
    agenda = Agenda(end - timedelta(history.DAYS), end)
    url = premises.new_database(server_url, DATABASE)
    with Simulator(clock=agenda.now) as simulator, closing(Database(url, clock=agenda.now)) as db:
        runtime = Runtime(premises.settings_for(folder, simulator), db, stopping)
        history.History(runtime, simulator, agenda).live_through()
        record = simulator.save()
    if stopping.is_set():
        return None
    draft = _path(folder).with_suffix(".new")
    draft.write_bytes(record)
    draft.replace(_path(folder))
    return recall(folder)


def _path(folder: Path) -> Path:
    return folder / f"gateway-{version('trueup')}-{schema.digest(resources.folder('sql'))}.pickle"
