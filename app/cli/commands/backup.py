"""`trueup backup`"""

from pathlib import Path

import click

from app.cli.invocation import actor, settings


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Write the whole database to FILE, while Trueup runs.

    The file holds customers' details and Trueup's secrets. Only its owner can read it.
    """
    from app.backups import back_up
    from app.startup import owner_url

    if not file.parent.is_dir():
        raise click.BadParameter(f"There is no folder {file.parent}.", param_hint="FILE")
    with owner_url(settings()) as url:
        back_up(url, file, actor())
    click.echo(f"Backed up to {file} ({file.stat().st_size:,} bytes).")
