"""The geometry of the report's charts. The template draws them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Axis:
    ticks: list[float]  # round numbers; the first and the last are the axis's ends

    @classmethod
    def spanning(cls, values: Iterable[float], *, whole: bool = False) -> Self:
        """About five ticks that cover `values`, and only integers with `whole`."""
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        low, high = min(finite), max(finite)
        rough = (high - low or abs(high) or 1) / 4
        power = 10 ** math.floor(math.log10(rough))
        step = max(next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough), whole)
        first = math.floor(low / step)
        return cls([index * step for index in range(first, max(math.ceil(high / step), first + 1) + 1)])

    def place(self, value: float) -> float:
        """How far along the axis `value` lies, from 0 to 100."""
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(100 * min(max(share, 0), 1), 2)


@dataclass(frozen=True)
class LineChart:
    title: str
    x_label: str
    x: Axis
    y: Axis
    lines: dict[str, Points]  # by legend; a second line is the reference, and is drawn dashed
    marked: float | None = None  # an x to point out

    @classmethod
    def of(
        cls, title: str, x_label: str, lines: Mapping[str, Points], *, marked: float | None = None
    ) -> Self | None:
        """None where there is nothing to draw."""
        finite = {
            name: [point for point in line if math.isfinite(sum(point))] for name, line in lines.items()
        }
        points = [point for line in finite.values() for point in line]
        if not points:
            return None
        xs, ys = zip(*points, strict=True)
        x = Axis.spanning(xs, whole=all(isinstance(value, int) for value in xs))
        return cls(title, x_label, x, Axis.spanning(ys), dict(finite), marked)
