"""`trueup restore`"""

from datetime import UTC
from pathlib import Path

import click

from app.cli.invocation import actor, settings


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Load a backup into an empty database, and migrate it.

    Payments and refunds are then refused until a worker has caught up with the gateway.
    """
    from app.backups import restore
    from app.startup import owner_url

    with owner_url(settings()) as url:
        taken_at = restore(url, file, actor())
    click.echo(f"Restored the backup of {taken_at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC.")
    click.echo(
        "Run `trueup verify`, then start Trueup. It takes payments again once a worker has fetched what the "
        "gateway did since. Import again any file that came after the backup.",
        err=True,
    )
