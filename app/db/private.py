"""A PostgreSQL of Trueup's own, in the data folder. The first command in starts it; the last out stops it."""

import fcntl
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import structlog
from psycopg import pq

from app.db.cluster import OWNER, PORT, SOCKET, Cluster, PrivateDatabaseFailed, locked
from app.refusals import Unavailable

# macOS allows 103 bytes, and Linux 107.
_MAX_SOCKET_PATH_BYTES = 103
# Recovery after a crash, or the last checkpoint, can have gigabytes to write.
_PATIENCE_S = 600
_POLL_S = 0.01
_REVIVE_EVERY_S = 2

log = structlog.get_logger()


@contextmanager
def running(data_dir: Path, *options: str) -> Iterator[str]:
    """Yields the owner's URL. `options` are server settings, which count if this call starts the server."""
    data_dir = data_dir.expanduser().absolute()
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    cluster = Cluster(data_dir)
    with _url_of(cluster) as url, _as_a_user(cluster):
        with _turn(cluster):
            if not cluster.directory.exists():
                cluster.create()
            _bring_up(cluster, url, options)
        with _revived(cluster, url, options):
            yield url


def _turn(cluster: Cluster) -> AbstractContextManager[int]:
    return locked(cluster.directory.with_suffix(".turn"), fcntl.LOCK_EX)


@contextmanager
def _as_a_user(cluster: Cluster) -> Iterator[None]:
    """Users share one lock, which a killed one gives up too. Whoever can have it alone is the last."""
    users = cluster.directory.with_suffix(".users")
    try:
        with locked(users, fcntl.LOCK_SH):
            yield
    finally:
        with suppress(BlockingIOError), _turn(cluster), locked(users, fcntl.LOCK_EX | fcntl.LOCK_NB):
            _bring_down(cluster)


def _bring_up(cluster: Cluster, url: str, options: Sequence[str]) -> None:
    def settled() -> bool:
        return not cluster.is_alive() or pq.PGconn.ping(url.encode()) == pq.Ping.OK

    # A command that was killed may have left it starting, or stopping.
    _wait(cluster, settled)
    if not cluster.is_alive():
        cluster.start(options)
        _wait(cluster, settled)
    if not cluster.is_alive():
        raise cluster.failure("did not start")


def _bring_down(cluster: Cluster) -> None:
    if cluster.directory.exists() and cluster.is_alive():
        # It fails if the server has just died, which serves as well.
        with suppress(PrivateDatabaseFailed):
            cluster.stop()
        _wait(cluster, lambda: not cluster.is_alive())


def _wait(cluster: Cluster, done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while not done():
        if time.monotonic() > deadline:
            raise cluster.failure(f"has not answered for {_PATIENCE_S} seconds")
        time.sleep(_POLL_S)


@contextmanager
def _revived(cluster: Cluster, url: str, options: Sequence[str]) -> Iterator[None]:
    """Nothing else supervises this server, so its users start it again if it dies under them."""
    left = threading.Event()

    def watch() -> None:
        while not left.wait(_REVIVE_EVERY_S):
            try:
                with _turn(cluster):
                    if not cluster.is_alive():
                        log.warning("database.restarting")
                        _bring_up(cluster, url, options)
            except (Unavailable, OSError) as error:
                log.error("database.down", reason=str(error))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        left.set()
        watcher.join()


@contextmanager
def _url_of(cluster: Cluster) -> Iterator[str]:
    """Goes through a short link where the socket's path is too long, or would read as a list of hosts."""
    path = str(cluster.directory / SOCKET)
    if len(os.fsencode(path)) <= _MAX_SOCKET_PATH_BYTES and "," not in path:
        yield _url(cluster.directory)
        return
    # Not under TMPDIR, which may be as long.
    with tempfile.TemporaryDirectory(prefix="trueup-", dir="/tmp") as short:
        link = Path(short, "postgres")
        link.symlink_to(cluster.directory)
        yield _url(link)


def _url(folder: Path) -> str:
    """It states every part, so that PGHOSTADDR or PGPORT cannot lead to another server."""
    return f"postgresql://{OWNER}@/postgres?host={quote(str(folder))}&hostaddr=&port={PORT}"
