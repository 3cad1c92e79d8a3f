"""The time zones that a form offers."""

from functools import cache
from importlib.resources import files


@cache
def zone_names() -> list[str]:
    """Today's names only: PostgreSQL may not know an old one, such as Asia/Saigon."""
    table = (files("tzdata") / "zoneinfo" / "zone.tab").read_text(encoding="utf-8").splitlines()
    return ["UTC", *sorted(line.split("\t")[2] for line in table if not line.startswith("#"))]
