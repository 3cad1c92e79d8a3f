"""How soon a day's unknowns are settled once the gateway is back, against what its rate limit allows."""

import time
from concurrent.futures import ThreadPoolExecutor

import click

from tests.benchmarks.rig import hardware, installation, tiny_option
from tests.benchmarks.rig.shoppers import count_unfinished, is_each_charged_once, pay
from tests.benchmarks.rig.targets import Targets
from tests.support.processes import eventually

# The call, what befell it, how many of every twelve unknowns, and the calls that settle one.
_CAUSES = (
    ("confirm", "lost_reply", 10, 1),  # A look-up finds the charge.
    ("confirm", "lost_request", 1, 2),  # A look-up, and the confirm again.
    ("create_intent", "lost_reply", 1, 2),  # The create again, and the confirm.
)
_SHOPPERS = 8
_PATIENCE_S = 600
# Stripe's own for one endpoint, which the default rate must stay under.
_GATEWAY_LIMIT_PER_S = 25


@click.command()
@tiny_option
def command(tiny):
    """Settling 2,400 unknowns after an outage, against the calls needed at the rate limit."""
    dozens, settings = (1, {"gateway_timeout_s": 1, "sweep_every_s": 0.2}) if tiny else (200, {})
    targets = Targets(tiny=tiny)
    click.echo(hardware())
    with installation(**settings) as rig:
        attempts = _make_unknowns(rig, dozens)
        targets.require(f"{len(attempts):,} are unknown", all(made.status == "unknown" for made in attempts))
        _hang_until_the_worker_times_out(rig)
        took_s, calls = _recover(rig)
        needed = dozens * sum(share * calls_each for _, _, share, calls_each in _CAUSES)
        rate_per_s = rig.runtime.settings.gateway_rate_per_s
        click.echo(f"Baseline: {needed:,} calls at {rate_per_s:g} a second take {needed / rate_per_s:.1f} s")
        click.echo(f"Trueup: {calls:,} calls in {took_s:.1f} s")
        targets.require("The gateway's limit was never hit", "rate_limited" not in _faults(rig))
        targets.require(
            "Each order was charged and booked once",
            is_each_charged_once(rig, [made.order_id for made in attempts]),
        )
    targets.at_most("Against the baseline", took_s * rate_per_s / needed, must=1.25, aim=1.1)
    targets.conclude()


def _make_unknowns(rig, dozens):
    """They are due at once, as they would be after an outage of over a minute."""
    server = rig.processes.serve(jobs=False, sweep_after_s=0, gateway_timeout_s=_PATIENCE_S)
    client, attempts = rig.client(server), []
    with ThreadPoolExecutor(_SHOPPERS) as pool:
        for _ in range(dozens):
            for operation, fault, share, _ in _CAUSES:
                rig.gateway.control("faults/next", operation=operation, fault=fault, times=share)
            attempts += pool.map(lambda _: pay(client), range(12))
    server.kill()
    return attempts


def _hang_until_the_worker_times_out(rig):
    """The worst moment to recover: each of its threads has just begun another call that will hang."""
    rig.gateway.control("faults/degrade", hanging=True)
    rig.processes.worker()
    eventually(lambda: "hang" in _faults(rig))
    time.sleep(rig.runtime.settings.gateway_timeout_s * 1.25)


def _recover(rig):
    """Returns the seconds until nothing is unknown, and the calls made in them."""
    rig.gateway.control("faults/degrade", rate_limit_per_s=_GATEWAY_LIMIT_PER_S)
    recovered_s, calls_before = time.monotonic(), _calls(rig)
    eventually(lambda: not count_unfinished(rig), within_s=_PATIENCE_S)
    return time.monotonic() - recovered_s, _calls(rig) - calls_before


def _calls(rig):
    return sum(rig.gateway.control("api/counts").values())


def _faults(rig):
    return rig.gateway.control("faults/fired")
