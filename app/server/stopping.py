"""How a process learns that it is to stop."""

import os
import signal
import threading

# Names a pipe that the supervisor holds open and never writes to. It closes when the supervisor dies.
LIFELINE = "SUPERVISOR_LIFELINE_FD"


def stop_on_signal(stopping: threading.Event) -> None:
    def stop(*_signal: object) -> None:
        # From a thread: the handler may have interrupted this very event's `wait`, with its lock held.
        threading.Thread(target=stopping.set).start()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    # `nohup` asks for a hang-up to be ignored.
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signal.signal(signal.SIGHUP, stop)


def die_with_supervisor() -> None:
    """Killing `trueup serve` kills all of it, so that no orphan keeps the port or runs old code."""
    if lifeline := os.environ.get(LIFELINE):
        threading.Thread(target=_die_when_closed, args=[int(lifeline)], daemon=True).start()


def _die_when_closed(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGKILL)
