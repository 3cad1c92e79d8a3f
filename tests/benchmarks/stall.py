"""How long live payments take while large files are imported, and how long otherwise."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import click
import numpy as np

from tests.benchmarks.rig import hardware, imports, tiny_option
from tests.benchmarks.rig.shoppers import count_captured, pay_at_rate
from tests.benchmarks.rig.targets import Targets


@dataclass(frozen=True)
class Size:
    payments: int
    rate_per_s: int
    round_s: float
    quiet_s: float


# Two million orders a day come to 23 a second.
FULL = Size(payments=300_000, rate_per_s=25, round_s=2, quiet_s=8)
TINY = Size(payments=imports.TINY_DAY, rate_per_s=5, round_s=1, quiet_s=0.4)

# A payment that queued behind an import's lock would wait for the rest of that import, which is far longer.
_LONGEST_WAIT_S = 1


@click.command()
@tiny_option
@click.option("--payments", type=click.IntRange(min=imports.TINY_DAY), help="How many the files hold.")
def command(tiny, payments):
    """The latency of live payments, with and without an import running."""
    size, targets = TINY if tiny else FULL, Targets(tiny=tiny)
    click.echo(hardware())
    with imports.shop(payments or size.payments, gateway=True) as (rig, day):
        client = rig.client(rig.processes.serve())
        pay_at_rate(client, size.rate_per_s, size.round_s)
        _describe("With no import", pay_at_rate(client, size.rate_per_s, size.quiet_s))
        attempts = _pay_during(size, client, lambda: imports.import_payments(rig, day))
        attempts += _pay_during(size, client, lambda: imports.import_settlement(rig, day))
        imports.judge_tie_outs(targets, rig)
    targets.timed("Every attempt was captured", count_captured(attempts) == len(attempts))
    longest_s = max(attempt.waited_s for attempt in attempts)
    targets.timed(f"No payment took over {_LONGEST_WAIT_S} s", longest_s <= _LONGEST_WAIT_S)
    targets.conclude()


def _pay_during(size, client, work):
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        attempts = pay_at_rate(client, size.rate_per_s, size.round_s)
        while not working.done():
            attempts += pay_at_rate(client, size.rate_per_s, size.round_s)
        working.result()
    _describe("During it", attempts)
    return attempts


def _describe(when, attempts):
    median, p99, longest = np.percentile([attempt.waited_s * 1000 for attempt in attempts], [50, 99, 100])
    click.echo(
        f"{when}: {count_captured(attempts):,} of {len(attempts):,} live payments captured; "
        f"median {median:.0f} ms, 99th percentile {p99:.0f} ms, longest {longest:.0f} ms"
    )
