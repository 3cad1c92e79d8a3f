from contextlib import closing, contextmanager

import pytest

from app.db import Database
from app.runtime import Runtime
from app.settings import Settings


@contextmanager
def unopened(settings, url=None, **changes):
    """What `restore` is given: the settings of another installation, and no connection to it."""
    moved = Settings(**settings.model_dump(exclude_unset=True) | {"database_url": url} | changes)
    with closing(Database(str(url))) as db:
        yield Runtime(moved, db)


@pytest.fixture
def empty(cluster, settings):
    with cluster.database(migrated=False) as url, unopened(settings, url) as runtime:
        yield runtime
