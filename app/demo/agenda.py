"""Living through a month in seconds."""

import heapq
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import count

Step = Callable[[], object]


class Agenda:
    """Steps in the past, and the clock that they are taken by."""

    def __init__(self, start: datetime, end: datetime) -> None:
        self.start = start
        self.end = end
        self._behind = datetime.now(UTC) - start
        self._steps: list[tuple[datetime, int, Step]] = []
        self._sequence = count()

    def now(self) -> datetime:
        return datetime.now(UTC) - self._behind

    def at(self, moment: datetime, step: Step) -> None:
        """A step that falls outside the span is never taken."""
        if self.start <= moment <= self.end:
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

    def catch_up(self) -> None:
        """From now on the clock shows the real time."""
        self._behind = timedelta()
