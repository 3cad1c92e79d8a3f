"""A real PostgreSQL, and a database of its own for each test."""

import os
import tempfile
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest

from app import resources
from app.db import Database, private, schema
from app.runtime import Runtime
from app.settings import Settings

# Commits are real. They only skip the wait for the disk, which no test here can observe.
SERVER_OPTIONS = ("fsync=off", "full_page_writes=off", "max_connections=400")


class MovableClock:
    """Runs with real time, from wherever a test has put it."""

    def __init__(self):
        self._offset = timedelta()

    def __call__(self):
        return datetime.now(UTC) + self._offset

    def advance(self, **span):
        self._offset += timedelta(**span)

    def set(self, moment):
        self._offset = datetime.fromisoformat(moment).replace(tzinfo=UTC) - datetime.now(UTC)


class Cluster:
    def __init__(self, url):
        self._url = url
        self._template = f"template_{schema.digest(resources.folder('sql'))[:16]}"
        with psycopg.connect(url, autocommit=True) as admin:
            admin.execute("SELECT pg_advisory_lock(1)")
            if not admin.execute("SELECT FROM pg_database WHERE datname = %s", [self._template]).rowcount:
                draft = f"draft_{uuid4().hex}"
                admin.execute(f"CREATE DATABASE {draft}")
                schema.migrate(self._url_of(draft))
                admin.execute(f"ALTER DATABASE {draft} RENAME TO {self._template}")

    @contextmanager
    def database(self, *, migrated=True):
        """Yields the owner's URL of a new database."""
        name = f"test_{uuid4().hex}"
        template = self._template if migrated else "template0"
        with psycopg.connect(self._url, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
            try:
                yield self._url_of(name)
            finally:
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def _url_of(self, name):
        return f"{self._url}&dbname={name}"


def restricted(owner_url):
    return f"{owner_url}&options=-crole%3Dtrueup_app"


@pytest.fixture(scope="session")
def cluster():
    with private.running(Path(tempfile.gettempdir()) / f"trueup-tests-{os.getuid()}", *SERVER_OPTIONS) as url:
        yield Cluster(url)


@pytest.fixture
def owner_url(cluster):
    with cluster.database() as url:
        yield url


@pytest.fixture
def database_url(owner_url):
    """Every test runs the product under the restricted role, which proves that it is enough."""
    return restricted(owner_url)


@pytest.fixture
def superuser(owner_url):
    with psycopg.connect(owner_url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def clock():
    return MovableClock()


@pytest.fixture
def db(database_url, clock):
    with closing(Database(database_url, clock=clock)) as database:
        yield database


@pytest.fixture
def settings(database_url, tmp_path):
    """Reconcile only: there is no gateway key, and the gateway's address leads nowhere."""
    return Settings(
        database_url=database_url, data_dir=tmp_path / "data", stripe_api_base="http://127.0.0.1:9"
    )


@pytest.fixture
def runtime(settings, db):
    return Runtime(settings, db)
