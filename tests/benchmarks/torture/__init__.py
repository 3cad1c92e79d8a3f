"""`./dev bench torture`. docs/torture.md has the method and the figures."""

import sys

import click

from tests.benchmarks.rig import hardware, tiny_option
from tests.benchmarks.torture import judge
from tests.benchmarks.torture.running import Plan, run

TINY_ORDERS = 100
SHOWN_FINDINGS = 10


@click.command("torture")
@click.option("--orders", default=20_000, show_default=True, type=click.IntRange(0))
@click.option("--fault-rate", default=0.2, show_default=True, type=click.FloatRange(0, 0.9))
@click.option("--seed", default=1, show_default=True)
@click.option("--standby", is_flag=True, help="Two web and two worker processes, and a database failover.")
@click.option(
    "--sabotage",
    type=click.Choice(["new-key", "timeout-fails"]),
    help="Break Trueup in this way, to see the judge catch it.",
)
@tiny_option
def command(orders, tiny, **options):
    """Prove that each charge and refund happens once, whatever fails. Exits 1 if not."""
    plan = Plan(orders=TINY_ORDERS if tiny else orders, **options)
    click.echo(hardware())
    before, after = run(plan)
    for name, figure in judge.figures(before, after):
        click.echo(f"{figure:>10,}  {name}")
    verdicts = judge.verdicts(before, after)
    for claim, findings in verdicts.items():
        click.echo(f"{'FAILED' if findings else 'ok':8}{claim}")
        for finding in findings[:SHOWN_FINDINGS]:
            click.echo(f"{'':10}{finding}")
        if len(findings) > SHOWN_FINDINGS:
            click.echo(f"{'':10}and {len(findings) - SHOWN_FINDINGS:,} more")
    if any(verdicts.values()):
        sys.exit(1)
