"""`trueup demo`"""

import os

import click


@click.command("demo")
@click.option(
    "--port", default=8000, show_default=True, type=click.IntRange(0, 65535), help="0 is any free one."
)
def command(port: int) -> None:
    """Serve a sample shop on a simulated gateway.

    Each start forgets what you changed. Of your settings it reads only TRUEUP_DATA_DIR.
    """
    from app.server.listening import listen

    with listen("127.0.0.1", port) as listener:
        _forget_settings()

        from app.demo.running import run

        run(listener)


def _forget_settings() -> None:
    """So that no part of the demo, here or in a child, can learn of a real database, gateway or channel."""
    from app.settings import PREFIX

    for name in list(os.environ):
        if name.upper().startswith(PREFIX) and name.upper() != f"{PREFIX}DATA_DIR":
            del os.environ[name]
