"""The connections that payments have to themselves, so that they and the dashboard never queue together."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Lock

from app.db.pipeline import Pipeline


class Pipelines:
    """First come, first served. In SQLAlchemy's pool, a thread that comes straight back goes first."""

    def __init__(self, connect: Callable[[], Pipeline], *, size: int, wait_s: float) -> None:
        self._connect = connect
        self._size = size
        self._wait_s = wait_s
        self._lock = Lock()
        # None is a place for a connection that has yet to be made.
        self._free: list[Pipeline | None] = [None] * size
        self._waiting: deque[Future[Pipeline | None]] = deque()

    @property
    def in_use(self) -> int:
        return self._size - len(self._free)

    @contextmanager
    def borrow(self) -> Iterator[Pipeline]:
        """Raises TimeoutError if none comes free."""
        pipeline = self._take()
        try:
            pipeline = pipeline or self._connect()
            yield pipeline
        finally:
            if pipeline and not pipeline.is_reusable:
                pipeline.connection.close()
                pipeline = None
            self._give_back(pipeline)

    def close_idle(self) -> None:
        with self._lock:
            idle, self._free = self._free, [None] * len(self._free)
        for pipeline in filter(None, idle):
            pipeline.connection.close()

    def _take(self) -> Pipeline | None:
        with self._lock:
            if self._free:
                return self._free.pop()
            turn: Future[Pipeline | None] = Future()
            self._waiting.append(turn)
        try:
            return turn.result(self._wait_s)
        except TimeoutError:
            with self._lock:
                if turn.done():
                    return turn.result()
                self._waiting.remove(turn)
            raise

    def _give_back(self, pipeline: Pipeline | None) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().set_result(pipeline)
            else:
                self._free.append(pipeline)
