"""Questions to the gateway, within the rate that all background work shares."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from app import payments
from app.gateways import Answered, Deadline, Outcome, Page, Refused
from app.reconciliation.readers.limits import MAX_ROWS, FileTooLarge
from app.refusals import Unavailable
from app.runtime import Runtime

T = TypeVar("T")

_MAX_PAGES = MAX_ROWS // 100
# One lost reply must not waste the thousands of pages before it. These are the waits before each attempt.
PAUSES_S = (0.0, 0.5, 2.0, 8.0)


class GatewayNotAnswering(Unavailable):
    pass


def answer(runtime: Runtime, ask: Callable[[Deadline], Outcome[T]]) -> T:
    why = "Trueup is stopping"
    for pause_s in PAUSES_S:
        if runtime.stopping.wait(pause_s):
            break
        payments.wait_turn(runtime)
        outcome = ask(Deadline.after(runtime.settings.gateway_timeout_s))
        if isinstance(outcome, Answered):
            return outcome.value
        if isinstance(outcome, Refused):
            why = outcome.message
            break
        why = outcome.reason.replace("_", " ")
    raise GatewayNotAnswering(f"The gateway gave no answer ({why}). It will be asked again.")


def listed(runtime: Runtime, ask: Callable[..., Outcome[Page[T]]]) -> Iterator[T]:
    """Every item of every page."""
    after = None
    for _ in range(_MAX_PAGES):
        page = answer(runtime, partial(ask, after=after))
        yield from page.items
        if (after := page.next_after) is None:
            return
    raise FileTooLarge(f"{MAX_ROWS:,} rows")
