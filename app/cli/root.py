"""Finds the commands, and shows a refusal as one message."""

import pkgutil
from importlib.metadata import EntryPoint, entry_points
from typing import cast

import click

from app.cli import commands
from app.refusals import Refusal

_PLUG_INS = "trueup.commands"


class _Commands(click.Group):
    """Imports only the command that is asked for, so that none pays for another's libraries."""

    def list_commands(self, _context: click.Context) -> list[str]:
        return sorted(_discover())

    def get_command(self, _context: click.Context, name: str) -> click.Command | None:
        found = _discover().get(name)
        return cast(click.Command, found.load()) if found else None

    def invoke(self, context: click.Context) -> object:
        try:
            return super().invoke(context)
        except Refusal as refusal:
            raise click.ClickException(str(refusal)) from refusal
        except OSError as error:
            if error.filename is None:
                raise
            raise click.ClickException(f"Cannot use {error.filename}: {error.strerror}.") from error


def _discover() -> dict[str, EntryPoint]:
    own = [
        EntryPoint(module.name.replace("_", "-"), f"{commands.__name__}.{module.name}:command", _PLUG_INS)
        for module in pkgutil.iter_modules(commands.__path__)
    ]
    return {point.name: point for point in [*entry_points(group=_PLUG_INS), *own]}


@click.group("trueup", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="trueup")
def main() -> None:
    """Payments, books and settlement reconciliation.

    Settings are environment variables that start with TRUEUP_. None is required.
    """
