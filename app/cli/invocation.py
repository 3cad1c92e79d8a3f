"""What a command is handed: an open runtime, and the name under which it acts."""

from __future__ import annotations

import functools
import os
import pwd
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from app.runtime import Runtime
    from app.settings import Settings


def pass_runtime(command: Callable[..., None]) -> Callable[..., None]:
    """Opens the runtime for as long as the command runs, unless the caller put one in click's context."""

    @functools.wraps(command)
    def run(**parameters: object) -> None:
        from app.startup import open_runtime

        context = click.get_current_context()
        command(context.obj or context.with_resource(open_runtime(settings())), **parameters)

    return run


def settings() -> Settings:
    """For the commands that must work on a database whatever its schema."""
    from app.settings import read_settings

    given: Runtime | None = click.get_current_context().obj
    return given.settings if given else read_settings()


def actor() -> str:
    """The process's user, since anyone can set `$USER`. In a container it may have no name."""
    try:
        return f"cli:{pwd.getpwuid(os.getuid()).pw_name}"
    except KeyError:
        return f"cli:{os.getuid()}"
