"""The design peak while the gateway hangs, against the same load while it is healthy."""

import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median, quantiles

import click

from tests.benchmarks.rig import hardware, installation, tiny_option
from tests.benchmarks.rig.dashboard import signed_in
from tests.benchmarks.rig.shoppers import count_unfinished, is_each_charged_once, pay_at_rate, pay_flat_out
from tests.benchmarks.rig.targets import Targets
from tests.support.processes import eventually


@dataclass(frozen=True)
class Size:
    peak_per_s: int
    warm_up_s: float
    phase_s: float
    gateway_timeout_s: float


FULL = Size(peak_per_s=280, warm_up_s=5, phase_s=20, gateway_timeout_s=8)
TINY = Size(peak_per_s=10, warm_up_s=0, phase_s=0.5, gateway_timeout_s=1)

# Of the rate that the machine holds flat out. Any nearer, and the healthy baseline is itself a queue.
_HEADROOM = 0.7
_SHOPPERS = 8
# The deadline is for the gateway's calls. This is for the commit that records the timeout, and the reply.
_REPLY_S = 0.5
_READ_EVERY_S = 0.1
# So that what was queued is sent in seconds. `drain` measures the pace of that at the default settings.
_QUICK_RECOVERY = {"gateway_rate_per_s": 500, "sweep_after_s": 10, "sweep_every_s": 1}
_PATIENCE_S = 300


@click.command()
@tiny_option
def command(tiny):
    """Payments, pages and reads while the gateway hangs, against the same while it is healthy."""
    size, targets = TINY if tiny else FULL, Targets(tiny=tiny)
    click.echo(hardware())
    settings = _QUICK_RECOVERY | ({"sweep_after_s": 0} if tiny else {})
    with installation(gateway_timeout_s=size.gateway_timeout_s, **settings) as rig:
        server = rig.processes.serve()
        shop = rig.client(server)
        warm_up, took_s = pay_flat_out(shop, _SHOPPERS, size.warm_up_s)
        rate_per_s = size.peak_per_s if tiny else min(size.peak_per_s, len(warm_up) / took_s * _HEADROOM)
        reads = _reads(shop, signed_in(rig, server), warm_up[0].order_id)

        healthy, healthy_reads_s = _phase("Healthy", shop, reads, rate_per_s, size.phase_s)
        rig.gateway.control("faults/degrade", hanging=True)
        hanging, hanging_reads_s = _phase("Hanging", shop, reads, rate_per_s, size.phase_s)
        rig.gateway.control("faults/stop")

        _judge_answers(targets, hanging, size.gateway_timeout_s)
        _judge_reads(targets, healthy_reads_s, hanging_reads_s)
        eventually(lambda: not count_unfinished(rig), within_s=_PATIENCE_S)
        orders = [attempt.order_id for attempt in (*warm_up, *healthy, *hanging)]
        targets.require(
            f"None is lost: after recovery, each of {len(orders):,} orders is charged and booked once",
            is_each_charged_once(rig, orders),
        )
    targets.conclude()


def _reads(shop, person, order_id):
    """By name: who asks, and for what."""
    (payment,) = shop.get(f"/v1/payments?order_id={order_id}").json["data"]
    return {
        "Overview": (person, "/"),
        "Payments": (person, "/payments"),
        "One payment": (person, f"/payments/{payment['id']}"),
        "Unknown queue": (person, "/unknown"),
        "API read": (shop, f"/v1/payments/{payment['id']}"),
    }


def _phase(name, shop, reads, rate_per_s, duration_s):
    """Returns the attempts, and how long each read took meanwhile."""
    reads_s = defaultdict(list)
    with ThreadPoolExecutor(1) as pool:
        paying, ends_s = pool.submit(pay_at_rate, shop, rate_per_s, duration_s), time.monotonic() + duration_s
        while time.monotonic() < ends_s or len(reads_s["Overview"]) < 2:
            for read, (client, path) in reads.items():
                reads_s[read].append(_time_read(client, path))
                time.sleep(_READ_EVERY_S)
    statuses = Counter(attempt.status for attempt in paying.result())
    answers = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    click.echo(f"{name}, at {rate_per_s:.0f} attempts a second: {answers}")
    return paying.result(), reads_s


def _time_read(client, path):
    started_s = time.monotonic()
    if (status := client.get(path).status) != 200:
        raise click.ClickException(f"{path} answered {status}.")
    return time.monotonic() - started_s


def _judge_answers(targets, attempts, deadline_s):
    targets.require(
        "Every attempt is answered as pending or unknown",
        {attempt.status for attempt in attempts} <= {"pending", "unknown"},
    )
    slowest_s = max(attempt.waited_s for attempt in attempts)
    targets.timed(
        f"Slowest answer: {slowest_s:.2f} s (the deadline of {deadline_s} s, and {_REPLY_S} s to reply)",
        slowest_s <= deadline_s + _REPLY_S,
    )


def _judge_reads(targets, healthy_s, hanging_s):
    for read in healthy_s:
        click.echo(f"  {read}: healthy {_spread(healthy_s[read])}; hanging {_spread(hanging_s[read])}")
    worst = max(median(hanging_s[read]) / median(healthy_s[read]) for read in healthy_s)
    targets.at_most("The read that slows most, against healthy", worst, must=3, aim=1.5)


def _spread(times_s):
    ninth_decile_s = quantiles(times_s, n=10, method="inclusive")[-1]
    return f"median {median(times_s) * 1000:.0f} ms, nine in ten within {ninth_decile_s * 1000:.0f} ms"
