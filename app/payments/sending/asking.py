"""Questions to the gateway, within the rate that all background work shares."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from app.gateways import Answered, Deadline, Outcome, Page, Refused
from app.payments.sending.pace import wait_turn
from app.refusals import Unavailable
from app.runtime import Runtime

T = TypeVar("T")

# Fifty days at the design load. A list that is longer is going round in circles.
_MAX_PAGES = 1_000_000
# One lost reply must not waste the thousands of pages before it. These are the waits before each attempt.
PAUSES_S = (0.0, 0.5, 2.0, 8.0)


class GatewayUnavailable(Unavailable):
    pass


def answer(runtime: Runtime, ask: Callable[[Deadline], Outcome[T]], *, urgent: bool = False) -> T:
    why = "Trueup is stopping"
    for pause_s in PAUSES_S:
        if runtime.stopping.wait(pause_s):
            break
        wait_turn(runtime, urgent=urgent)
        outcome = ask(Deadline.after(runtime.settings.gateway_timeout_s))
        if isinstance(outcome, Answered):
            return outcome.value
        if isinstance(outcome, Refused):
            why = outcome.message
            break
        why = outcome.reason.replace("_", " ")
    raise GatewayUnavailable(f"The gateway gave no answer ({why}). It will be asked again.")


def listed(runtime: Runtime, ask: Callable[..., Outcome[Page[T]]], *, urgent: bool = False) -> Iterator[T]:
    """Every item of every page."""
    after = None
    for _ in range(_MAX_PAGES):
        page = answer(runtime, partial(ask, after=after), urgent=urgent)
        yield from page.items
        if (after := page.next_after) is None:
            return
    raise GatewayUnavailable(f"The gateway's list had not ended after {_MAX_PAGES:,} pages.")
