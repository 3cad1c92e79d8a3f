"""`trueup serve`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from app.cli.invocation import pass_runtime

if TYPE_CHECKING:
    from app.runtime import Runtime


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", default=8000, show_default=True, type=click.IntRange(0, 65535), help="0 is any free one."
)
@click.option("--no-jobs", is_flag=True, help="Leave the background jobs to `trueup worker`.")
@pass_runtime
def command(runtime: Runtime, host: str, port: int, no_jobs: bool) -> None:
    """Run the dashboard, the API and the background jobs.

    On SIGTERM it finishes the requests and jobs under way, then exits.
    """
    from app.server.listening import listen, url_of
    from app.server.supervisor import supervise

    listener = listen(host, port)
    click.echo(f"Trueup is at {url_of(listener)}")
    supervise(runtime, listener, jobs=not no_jobs)
