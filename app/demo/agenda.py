"""Living through a month in seconds."""

import heapq
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import count

Step = Callable[[], object]


class Agenda:
    """Steps in the past, and the clock that they are taken by. It shows the real time once they are done."""

    def __init__(self, span: timedelta) -> None:
        self.end = datetime.now(UTC)
        self._behind = span
        self._steps: list[tuple[datetime, int, Step]] = []
        self._sequence = count()

    def now(self) -> datetime:
        return datetime.now(UTC) - self._behind

    def at(self, moment: datetime, step: Step) -> None:
        """A step that is not due by the end is never taken."""
        if moment <= self.end:
            heapq.heappush(self._steps, (moment, next(self._sequence), step))

    def after(self, wait: timedelta, step: Step) -> None:
        self.at(self.now() + wait, step)

    def ago(self, span: timedelta, step: Step) -> None:
        self.at(self.end - span, step)

    def run(self, stopping: threading.Event) -> None:
        while self._steps and not stopping.is_set():
            moment, _, step = heapq.heappop(self._steps)
            # Never back, even if the last step ran past this one's moment.
            self._behind = min(self._behind, datetime.now(UTC) - moment)
            step()
        self._behind = timedelta()
