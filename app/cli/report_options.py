"""What `trueup report` and `trueup export` share: the days that they cover, and where they write."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from datetime import date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click


def _day(_context: click.Context, _option: click.Parameter, moment: datetime | None) -> date | None:
    return moment.date() if moment else None


def _capitals(_context: click.Context, _option: click.Parameter, code: str | None) -> str | None:
    return code.upper() if code else None


_DAY: dict[str, Any] = {"type": click.DateTime(["%Y-%m-%d"]), "metavar": "DAY", "callback": _day}

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

since: Decorator = click.option("--from", "since", help="The first day, as 2026-11-01.", **_DAY)
through: Decorator = click.option(
    "--as-of", "--to", "through", help="The last day. Without it, everything posted.", **_DAY
)
currency: Decorator = click.option(
    "--currency", metavar="CODE", callback=_capitals, help="Only this currency."
)
output: Decorator = click.option(
    "--output",
    type=click.Path(dir_okay=False, writable=True, allow_dash=True),
    default="-",
    metavar="FILE",
    help="Write to this file, not to standard output.",
)
FOR_SCOPE: dict[str, Decorator] = {
    "account": click.argument("account"),
    "since": since,
    "through": through,
    "currency": currency,
    "gateway": click.option("--gateway", metavar="NAME", help="Only this gateway."),
}


def deliver(chunks: Generator[bytes, None, None], destination: str) -> None:
    path = Path(destination)
    with closing(chunks):
        if destination == "-" or (path.exists() and not path.is_file()):
            with click.open_file(destination, "wb") as stream:
                stream.writelines(chunks)
            return
        try:
            _replace(path.resolve(), chunks)
        except OSError as error:
            raise click.ClickException(f"Cannot write {destination}: {error.strerror}.") from error


def _replace(path: Path, chunks: Iterable[bytes]) -> None:
    """The earlier file stays until the whole of the new one is written."""
    with TemporaryDirectory(dir=path.parent, prefix=".trueup-") as folder:
        with (draft := Path(folder, path.name)).open("wb") as file:
            file.writelines(chunks)
        draft.replace(path)
