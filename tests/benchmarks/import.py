"""A day's payments and their capture journals, against pandas."""

import click

from tests.benchmarks.rig import hardware, imports, tiny_option
from tests.benchmarks.rig.targets import Targets


@click.command()
@tiny_option
def command(tiny):
    """Two million payments imported, against pandas. `reconcile` gives this figure too."""
    targets = Targets(tiny=tiny)
    click.echo(hardware())
    with imports.shop(imports.TINY_DAY if tiny else imports.FULL_DAY) as (rig, day):
        baseline_s = imports.time_baseline(day)
        imports.judge_import(targets, rig, day, imports.import_payments(rig, day), baseline_s)
        imports.judge_tie_outs(targets, rig)
    targets.conclude()
