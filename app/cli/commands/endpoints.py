"""`trueup endpoints`."""

import click

from app.cli.invocation import actor, pass_runtime
from app.runtime import Runtime


@click.group()
def command() -> None:
    """Send events to the shop's services."""


@command.command()
@click.argument("url")
@pass_runtime
def add(runtime: Runtime, url: str) -> None:
    """Send every event from now on to URL, and print the secret that signs them."""
    from app import events

    click.echo(runtime.db.run(lambda tx: events.add_endpoint(tx, url), actor()))
