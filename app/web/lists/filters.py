"""A list's filters. Each is one argument in the URL and one condition in SQL."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta

from flask import request

from app.db import Tx
from app.refusals import Invalid
from app.web import context, statuses
from app.web.forms import read_day

Options = Mapping[str, str] | Iterable[str]


class UnknownChoice(Invalid):
    pass


@dataclass(frozen=True, slots=True)
class Filter:
    name: str
    title: str
    where: str | Mapping[str, str]
    """A condition on `%(name)s`, or one condition for each choice."""
    _: KW_ONLY
    read: Callable[[str], object] = str
    """Gives the parameter, or a dictionary of several."""
    options: Options | Callable[[Tx], Options] | None = None
    input_type: str = "text"
    default: str = ""

    @property
    def typed(self) -> str:
        return request.args.get(self.name, "").strip() or self.default

    def condition(self) -> str:
        if isinstance(self.where, str):
            return self.where
        if self.typed not in self.where:
            raise UnknownChoice(f"{self.title} is one of {', '.join(self.where)}.")
        return self.where[self.typed]

    def params(self) -> dict[str, object]:
        value = self.read(self.typed)
        return value if isinstance(value, dict) else {self.name: value}

    def labels(self, tx: Tx) -> Mapping[str, str]:
        options = self.options(tx) if callable(self.options) else self.options or ()
        return options if isinstance(options, Mapping) else {code: _label(code) for code in options}


def choice(
    name: str,
    title: str,
    options: Options | Callable[[Tx], Options],
    *,
    where: str | Mapping[str, str] | None = None,
    default: str = "",
) -> Filter:
    return Filter(name, title, where or f"{name} = %({name})s", options=options, default=default)


def text(name: str, title: str, *, where: str | None = None) -> Filter:
    return Filter(name, title, where or f"{name} = %({name})s")


def days(column: str) -> tuple[Filter, Filter]:
    """`?from=` and `?to=`, both included, on a date."""
    return (
        Filter("from", "From", f"{column} >= %(from)s", read=read_day, input_type="date"),
        Filter("to", "To", f"{column} <= %(to)s", read=read_day, input_type="date"),
    )


def moments(column: str) -> tuple[Filter, Filter]:
    """The same on a time, by the books' days."""
    return (
        Filter("from", "From", f"{column} >= %(from)s", read=_start_of_day, input_type="date"),
        Filter("to", "To", f"{column} < %(to)s", read=_end_of_day, input_type="date"),
    )


def _start_of_day(typed: str) -> datetime:
    return context.calendar().start_of(read_day(typed))


def _end_of_day(typed: str) -> datetime:
    return context.calendar().start_of(read_day(typed) + timedelta(days=1))


def _label(code: str) -> str:
    return statuses.word(code) if code.islower() and code.isidentifier() else code
