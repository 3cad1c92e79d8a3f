"""Values as people read them: in the chosen locale, and in the books' time zone."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

from babel import Locale, dates, numbers

from app.money import Money, exponent
from app.reports.spreadsheet import Cell


@dataclass(frozen=True, slots=True)
class Notation:
    locale: Locale
    zone: ZoneInfo

    def show(self, value: Cell) -> str:
        """An amount comes without its currency's code. A `Decimal` is a percentage."""
        match value:
            case None:
                return ""
            case str():
                return value
            case Money():
                return self._number(value.major, exponent(value.currency))
            case Decimal():
                return f"{self._number(value, 2)}%"
            case int():
                return self._number(value, 0)
            case datetime():
                return f"{self.show(value.astimezone(self.zone).date())}, {self.clock(value)}"
            case date():
                return dates.format_date(value, "medium", self.locale)

    def clock(self, moment: datetime, *, seconds: bool = False) -> str:
        """`14:05 CET`, or `14:05 UTC+07` where the zone has no name."""
        local = moment.astimezone(self.zone)
        name = str(local.tzname())
        return f"{local:{'%H:%M:%S' if seconds else '%H:%M'}} {name if name.isalpha() else f'UTC{name}'}"

    def _number(self, value: Decimal | int, decimals: int) -> str:
        grouping = self.locale.decimal_formats[None].pattern.partition(".")[0]
        digits = numbers.format_decimal(abs(Decimal(value)), f"{grouping}.{'0' * decimals}", self.locale)
        return f"−{digits}" if value < 0 else digits
