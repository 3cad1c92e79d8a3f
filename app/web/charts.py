"""The geometry of a chart, in percent of its plot. `ui.chart` draws it as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

_LABELS = 4


class Point(NamedTuple):
    label: str
    value: int
    """Zero or more."""
    text: str
    """The value in words, shown on hover."""
    url: str | None = None


class Bar(NamedTuple):
    point: Point
    left: float
    width: float
    height: float
    is_labelled: bool


@dataclass(frozen=True, slots=True)
class Chart:
    points: Sequence[Point]
    scale: int = 1
    """How many of a value make one on the axis: 100 for cents."""

    @property
    def is_empty(self) -> bool:
        return not any(point.value for point in self.points)

    @property
    def top(self) -> int:
        """The first round number that no value exceeds, and whose half is whole."""
        highest = max(point.value for point in self.points)
        rounds = (step * 10**power * self.scale for power in count() for step in (2, 4, 6, 8, 10))
        return int(next(top for top in rounds if top >= highest))

    @property
    def bars(self) -> list[Bar]:
        width, top = 100 / len(self.points), self.top
        every = max(1, len(self.points) // _LABELS)
        return [
            # Something, however small, never looks like nothing.
            Bar(
                point,
                n * width,
                width,
                point.value and max(1, 100 * point.value / top),
                n % every == every // 2,
            )
            for n, point in enumerate(self.points)
        ]
