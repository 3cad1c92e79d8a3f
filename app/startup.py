"""From settings to a runtime that is ready for work."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from zoneinfo import ZoneInfo

from app import audit, ledger, logs
from app.db import Database, Tx, private, schema
from app.refusals import Refusal
from app.runtime import Runtime
from app.settings import BadSetting, Settings


@contextmanager
def open_runtime(settings: Settings) -> Iterator[Runtime]:
    """Starts and migrates the private database, or checks that the configured one has this code's schema."""
    logs.configure()
    with _application_url(settings) as url, closing(Database(url)) as db:
        with db.transaction() as tx:
            if settings.timezone:
                _apply_timezone(tx, settings.timezone)
        yield Runtime(settings, db)


@contextmanager
def owner_url(settings: Settings) -> Iterator[str]:
    """The login that owns the tables, which migrating and restoring need."""
    if configured := settings.migration_database_url or settings.database_url:
        yield configured.get_secret_value()
    else:
        with private.running(settings.data_dir) as url:
            yield url


@contextmanager
def _application_url(settings: Settings) -> Iterator[str]:
    if settings.database_url:
        schema.require_current(settings.database_url.get_secret_value())
        yield settings.database_url.get_secret_value()
    else:
        with private.running(settings.data_dir) as url:
            schema.migrate(url)
            yield schema.restricted(url)


def _apply_timezone(tx: Tx, zone: ZoneInfo) -> None:
    before = ledger.calendar(tx).timezone
    if before == zone.key:
        return
    try:
        ledger.set_timezone(tx, zone)
    except Refusal as refusal:
        raise BadSetting(
            f"TRUEUP_TIMEZONE is {zone.key}, but these books have journals dated in {before or 'UTC'}. "
            f"Unset it, or set it to {before or 'UTC'}."
        ) from refusal
    audit.record(tx, "setting.changed", "timezone", reason="TRUEUP_TIMEZONE", before=before, after=zone.key)
