"""`trueup users`: the first user, and the way back in for an admin who has lost their password."""

import sys

import click

from app.access import ROLES
from app.cli.invocation import actor, pass_runtime
from app.runtime import Runtime

_password_stdin = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input instead of asking."
)


@click.group()
def command() -> None:
    """Manage who can sign in."""


@command.command()
@click.argument("email")
@click.option("--role", required=True, type=click.Choice(list(ROLES)))
@_password_stdin
@pass_runtime
def add(runtime: Runtime, email: str, role: str, password_stdin: bool) -> None:
    """Add a user."""
    from app.access import users

    password = _read_password(password_stdin)
    user = runtime.db.run(lambda tx: users.add_user(tx, email, role, password), actor())
    click.echo(f"Added {user.email} as {user.role}.")


@command.command("set-password")
@click.argument("email")
@_password_stdin
@pass_runtime
def set_password(runtime: Runtime, email: str, password_stdin: bool) -> None:
    """Give a user a new password, and end their sessions."""
    from app.access import users

    user = runtime.db.run(lambda tx: users.user_by_email(tx, email))
    password = _read_password(password_stdin)
    runtime.db.run(lambda tx: users.set_password(tx, user, password), actor())
    click.echo(f"Set the password of {user.email}.")


def _read_password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    if not sys.stdin.isatty():
        raise click.UsageError("There is no terminal to ask for the password. Use --password-stdin.")
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
