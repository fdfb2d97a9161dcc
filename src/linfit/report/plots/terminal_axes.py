"""The scales of a terminal plot, and their ticks at round values."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from rich.text import Text

from linfit.numerics.linalg import Floats
from linfit.report.document import printable
from linfit.report.plots.chart import Axis, limits_of

_FAR = 1e100  # frames outside the frame, at which a diverged run is cut off
_TICK_ROOM = 11  # characters


@dataclass(frozen=True)
class Scale:
    """An axis with its ends, which are logarithms on a log axis."""

    axis: Axis
    low: float
    high: float

    @classmethod
    def of(cls, axis: Axis, values: Floats) -> "Scale":
        """The values set the ends, unless the axis does."""
        if axis.names:
            return cls(axis, -0.5, len(axis.names) - 0.5)
        return cls(
            axis, *limits_of(_stretched(axis, values if axis.limits is None else np.array(axis.limits)), margin=0)
        )

    @property
    def label(self) -> str:
        return printable(self.axis.label) + (", log scale" if self.axis.log else "")

    def shares(self, values: Floats) -> Floats:
        """From 0 at the low end to 1 at the high one."""
        with np.errstate(all="ignore"):
            return np.clip((_stretched(self.axis, values) - self.low) / (self.high - self.low), -_FAR, _FAR)

    def ticks(self, cells: int, most: int) -> dict[int, str]:
        """About `most` of them, by the cell in which each falls."""
        if self.axis.names:
            room = max(cells // len(self.axis.names) - 1, 1)
            values = np.arange(len(self.axis.names), dtype=float)
            texts = [printable(name)[:room] for name in self.axis.names]
        else:
            values = self._round_values(most)
            texts = [f"{value:.7g}" for value in values]
        return {round(share * (cells - 1)): text for share, text in zip(self.shares(values), texts, strict=True)}

    def under(self, margin: int, width: int) -> Iterator[Text]:
        """The lines that go below a plot: the rule, the ticks and the label."""
        ticks = self.ticks(width, max(width // _TICK_ROOM, 2))
        line = ""
        for column, text in ticks.items():
            start = min(margin + column - len(text) // 2, margin + width - len(text))
            if start > len(line):
                line = line.ljust(start) + text
        rule = "".join("┬" if column in ticks else "─" for column in range(width))
        yield Text(f"{'└':>{margin}}{rule}", no_wrap=True)
        yield Text(line, no_wrap=True)
        yield Text(f"{'':{margin}}{self.label:^{width}}".rstrip(), "dim")

    def _round_values(self, most: int) -> Floats:
        if not self.axis.log:
            return _multiples(self.low, self.high, most)
        if self.high - self.low < 2:
            return _multiples(10**self.low, 10**self.high, most)
        step = math.ceil((self.high - self.low) / most)
        return 10.0 ** np.arange(step * math.ceil(self.low / step), self.high, step)


def _multiples(low: float, high: float, most: int) -> Floats:
    """Of 1, 2 or 5 times a power of ten."""
    least = (high - low) / most
    power = 10 ** math.floor(math.log10(least))
    step = next(power * digit for digit in (1, 2, 5, 10) if power * digit >= 0.8 * least)
    first = math.ceil(low / step)
    return np.array([float(step * count) for count in range(first, math.floor(high / step) + 1)])


def _stretched(axis: Axis, values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.log10(values) if axis.log else np.clip(values, -1e300, 1e300)
