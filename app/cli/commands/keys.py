"""`trueup keys`."""

import click

from app.cli.invocation import actor, pass_runtime
from app.runtime import Runtime


@click.group()
def command() -> None:
    """Give programs access to the API."""


@command.command()
@click.argument("name")
@pass_runtime
def add(runtime: Runtime, name: str) -> None:
    """Add an API client, and print its key. The key is never shown again."""
    from app.access import keys

    click.echo(runtime.db.run(lambda tx: keys.add_client(tx, name), actor()))
