"""Which API requests may call the gateway themselves. The others are committed, and left to the worker."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

from app.gateways import Answered, Gateway, Outcome, Refused

# Four fifths of a web process's threads, which leaves the rest to the dashboard and to reads.
MAX_IN_FLIGHT = 512
# So many unanswered calls in a row are an outage, not bad luck.
FAILURES_OF_AN_OUTAGE = 25
_PROBE_EVERY_S = 0.25


class Admission:
    def __init__(self) -> None:
        self._lock = Lock()
        self._in_flight = 0
        self._failures = 0
        self._next_probe_s = 0.0

    @contextmanager
    def place(self) -> Iterator[bool]:
        """Yields whether there is one."""
        admitted = self._enter()
        try:
            yield admitted
        finally:
            with self._lock:
                self._in_flight -= admitted

    def observe(self, outcome: Outcome[Any]) -> None:
        with self._lock:
            self._failures = 0 if isinstance(outcome, Answered | Refused) else self._failures + 1

    def _enter(self) -> bool:
        with self._lock:
            if self._in_flight >= MAX_IN_FLIGHT:
                return False
            if self._failures >= FAILURES_OF_AN_OUTAGE:
                # A few requests still go through, and the first answer ends the outage.
                if time.monotonic() < self._next_probe_s:
                    return False
                self._next_probe_s = time.monotonic() + _PROBE_EVERY_S
            self._in_flight += 1
            return True


_admissions: WeakKeyDictionary[Gateway, Admission] = WeakKeyDictionary()


def admission_to(gateway: Gateway) -> Admission:
    """One for each process."""
    return _admissions.setdefault(gateway, Admission())
