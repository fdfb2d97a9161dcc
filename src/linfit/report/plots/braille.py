"""Draw a chart in the terminal, in Braille dots from plotille. Only what is legible there is drawn."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import plotille
from rich.color import Color, ColorSystem
from rich.console import Console
from rich.text import Text

from linfit.errors import listed
from linfit.numerics.linalg import Floats
from linfit.report.document import printable
from linfit.report.plots.chart import (
    Axis,
    Band,
    Cells,
    Chart,
    Contours,
    Curve,
    Intervals,
    Mark,
    Panel,
    Style,
    limits_of,
)

_FAR = 1e100  # frames outside the frame, at which a diverged run is cut off
_TICK_ROOM = 11  # characters
_HEIGHT = 15
_SQUARE_HEIGHT = 21  # a character is two dots wide and four high, so a square is twice as many wide
_MARGIN = 11
_LEAST_WIDTH = 24
_JOINED = 6  # moves of a path
_NUMBERED = 4
_FAINT = 244
_FEW_MARKS = 3
_GUIDE_DOTS = 24
_TAGS = "abcdefghijklmnopqrstuvwxyz"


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
        ticks = self.ticks(width, max(width // _TICK_ROOM, 3))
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


def show(chart: Chart, stderr: bool) -> None:
    """A heat map is not drawn, since the report has it as a table."""
    console = Console(stderr=stderr)
    width = max(min(console.width, 110), 32)
    with console.capture() as captured:
        for panel in chart.panels:
            if any(isinstance(mark, Cells) for mark in panel.marks):
                continue
            console.print(Text(f"\n{printable(panel.title)}", "bold cyan"))
            has_paths = any(isinstance(mark, Curve) and mark.kind == "path" for mark in panel.marks)
            for line in (_intervals if panel.y.names else _paths if has_paths else _plot)(panel, width):
                console.print(line, soft_wrap=line.no_wrap)
    console.file.write(captured.get())


@dataclass(frozen=True)
class _Canvas:
    """Its own coordinates run from 0 to 1."""

    dots: Any
    x: Scale
    y: Scale
    tagged: set[tuple[int, int]] = field(default_factory=set)

    @classmethod
    def of(cls, panel: Panel, marks: list[Mark], width: int, height: int) -> "_Canvas":
        dots = plotille.Canvas(width, height, xmin=0, ymin=0, xmax=1 + 0.5 / width, ymax=1 + 0.25 / height, mode="byte")
        x_values, y_values = (np.concatenate(each) for each in zip(*map(_extent, marks), strict=True))
        return cls(dots, Scale.of(panel.x, x_values), Scale.of(panel.y, y_values))

    def tag(self, letter: str, places: list[list[float]], colour: int, over: bool = True) -> None:
        """At the first of these places that has no letter. If all have, then `over` the first, or not at all."""
        dots = self.dots
        cells = [
            (min(int(x * dots.width), dots.width - 1), min(int(y * dots.height), dots.height - 1)) for x, y in places
        ]
        for column, row in ([cell for cell in cells if cell not in self.tagged] or cells * over)[:1]:
            self.tagged.add((column, row))
            dots.text(
                dots.xmax * (column + 0.25) / dots.width, dots.ymax * (row + 0.25) / dots.height, letter, color=colour
            )

    def placed(self, x: Floats, y: Floats) -> Floats:
        return np.column_stack([self.x.shares(x), self.y.shares(y)])

    def points(self, x: Floats, y: Floats, colour: int) -> list[list[float]]:
        """Returns those that are inside the frame."""
        placed = self.placed(x, y)
        inside: list[list[float]] = placed[(np.abs(placed - 0.5) <= 0.5 + 1e-9).all(axis=1)].clip(0, 1).tolist()
        for point in inside:
            self.dots.point(*point, color=colour)
        return inside

    def line(self, x: Floats, y: Floats, colour: int) -> list[list[float]]:
        """Returns its corners, and the places where it leaves the frame."""
        corners = self.points(x[:1], y[:1], colour)
        for start, end in pairwise(self.placed(x, y)):
            if (piece := _clipped(start, end)) is not None:
                self.dots.line(*piece[0], *piece[1], color=colour)
                corners.append(piece[1])
        return corners


def _plot(panel: Panel, width: int) -> Iterator[Text]:
    """Each named curve carries a letter, so that it can be told without colour."""
    marks = _legible(panel.marks)
    width -= _MARGIN + 1
    height = min(_SQUARE_HEIGHT, width // 2) if panel.square else _HEIGHT
    width = 2 * height if panel.square else width
    canvas = _Canvas.of(panel, marks, width, height)
    ends = [(mark, _draw(canvas, mark)) for mark in marks]
    legend = Text()
    named = [(mark, end) for mark, end in ends if mark.label and end and not isinstance(mark, Band | Cells)]
    for tag, (mark, places) in zip(_TAGS, named, strict=False):
        canvas.tag(tag, places, colour := _colour(mark.style))
        legend.append(f"{tag}\u00a0{printable(mark.label or '')}  ", f"color({colour})")
    if dotted := [mark.label for mark, end in ends if mark.label and isinstance(mark, Band | Curve) and not end]:
        legend.append(f"dotted: {printable(', '.join(dotted))}", "dim")
    yield from _framed(canvas)
    if legend:
        yield legend
    yield from _left_out(panel)


def _paths(panel: Panel, width: int) -> Iterator[Text]:
    """Each path has a plot of its own, since paths that cross cannot be told apart in so few dots."""
    paths = [mark for mark in panel.marks if isinstance(mark, Curve) and mark.kind == "path" and not mark.minor]
    others = [mark for mark in panel.marks if not (isinstance(mark, Curve) and mark.kind in ("path", "trail"))]
    if len(paths) > 1:  # the plots are too small for contours
        others = [mark for mark in others if not (isinstance(mark, Contours) and mark.style is None)]
    across = 2 if len(paths) > 1 and width >= 2 * (_MARGIN + _LEAST_WIDTH) else 1
    height = min(_SQUARE_HEIGHT, (width // across - _MARGIN - 1) // 2)
    plots = []
    for path in paths:
        canvas, colour = _Canvas.of(panel, others, 2 * height, height), _colour(path.style)
        ends = [(mark, _draw(canvas, mark)) for mark in others]
        canvas.line(path.x[: _JOINED + 1], path.y[: _JOINED + 1], colour)
        canvas.points(path.x, path.y, colour)
        for mark, places in ends:
            if isinstance(mark, Curve) and mark.kind == "star" and places:
                canvas.tag("*", places, colour)
        for step in range(min(len(path.x), _NUMBERED)):
            if places := canvas.points(path.x[[step]], path.y[[step]], colour):
                canvas.tag(str(step), places, colour, over=False)
        plots.append([Text(f"{'':{_MARGIN}}{printable(path.label or '')}", f"bold color({colour})"), *_framed(canvas)])
    for first in range(0, len(plots), across):
        for lines in zip(*plots[first : first + across], strict=True):
            for line in lines:
                line.truncate(width // across, pad=line is not lines[-1])
            yield Text.assemble(*lines, no_wrap=True)
    yield Text(
        f"0 is the start and * the minimum. The first {_JOINED} moves are joined, and later ones are dots.", "dim"
    )
    yield from _left_out(panel)


def _left_out(panel: Panel) -> Iterator[Text]:
    hidden = (mark for mark in panel.marks if isinstance(mark, Curve) and mark.minor)
    if left_out := [
        mark.label for mark in hidden if mark.label and mark.kind not in ("theory", "trail") and mark.label != "start"
    ]:
        yield Text(f"An image file also shows {printable(listed(left_out, 4))}.", "dim")


def _legible(marks: list[Mark]) -> list[Mark]:
    """Background contours are left out where they would bury other contours, or several paths."""
    major = [mark for mark in marks if not (isinstance(mark, Curve) and mark.minor)]
    front = [mark for mark in major if not (isinstance(mark, Contours) and mark.style is None)]
    return front if len(front) > _FEW_MARKS else major


def _framed(canvas: _Canvas) -> Iterator[Text]:
    width, height = canvas.dots.width, canvas.dots.height
    ticks = canvas.y.ticks(height, 4)
    yield Text(canvas.y.label, "dim")
    for row, dots in enumerate(canvas.dots.plot().splitlines()):
        tick = ticks.get(height - 1 - row, "")
        yield Text.from_ansi(f"{tick:>{_MARGIN - 2}} {'┤' if tick else '│'}{dots}", no_wrap=True)
    yield from canvas.x.under(_MARGIN, width)


def _draw(canvas: _Canvas, mark: Mark) -> list[list[float]]:
    """Returns the places where its letter may stand, the best first."""
    match mark:
        case Band():
            canvas.points(np.tile(mark.x[::4], 2), np.append(mark.lower[::4], mark.upper[::4]), _FAINT)
        case Contours():
            levels = mark.levels if mark.style else mark.levels[2::4]
            rings = np.searchsorted(levels, mark.z)
            rows, columns = np.nonzero((np.diff(rings, axis=0)[:, 1:] != 0) | (np.diff(rings, axis=1)[1:] != 0))
            sparse = slice(None, None, 1 if mark.style else max(len(mark.x) // 30, 1))
            edge = canvas.points(mark.x[columns[sparse]], mark.y[rows[sparse]], _colour(mark.style))
            return edge[len(edge) // 5 :]
        case Intervals():
            for place, lower, upper in zip(mark.places, mark.lower, mark.upper, strict=True):
                canvas.line(np.full(2, place), np.array([lower, upper]), _colour(mark.style))
            for across, up in canvas.points(mark.places, mark.estimates, _colour(mark.style)):
                canvas.dots.text(min(across, 0.99), min(up, 0.99), "o", color=_colour(mark.style))
        case Curve(kind="theory"):
            canvas.points(mark.x[::2], mark.y[::2], _FAINT)
        case Curve(kind="points" | "star"):
            return canvas.points(mark.x, mark.y, _colour(mark.style))
        case Curve(kind="guide"):
            spaced = [np.geomspace if scale.axis.log else np.linspace for scale in (canvas.x, canvas.y)]
            x, y = (space(ends[0], ends[-1], _GUIDE_DOTS) for space, ends in zip(spaced, (mark.x, mark.y), strict=True))
            return canvas.points(x, y, _FAINT)
        case Curve(kind="steps"):
            return canvas.line(mark.x.repeat(2)[1:], mark.y.repeat(2)[:-1], _colour(mark.style))[1:]
        case Curve(kind="faint"):
            canvas.points(mark.x[::5], mark.y[::5], _colour(mark.style))
        case Curve():
            return canvas.line(mark.x, mark.y, _colour(mark.style))[::-1]
    return []


def _intervals(panel: Panel, width: int) -> Iterator[Text]:
    """A line of text for each estimate, with a rule at zero."""
    marks = [mark for mark in panel.marks if isinstance(mark, Intervals)]
    names = [printable(name)[: width // 3] for name in panel.y.names]
    margin = max(map(len, names)) + 2
    room = width - margin - 1
    scale = Scale.of(panel.x, np.concatenate([[0], *(_extent(mark)[0] for mark in marks)]))

    def column(value: float) -> int:
        return round(float(scale.shares(np.array(value)).clip(0, 1)) * (room - 1))

    rows = sorted((place, number, at) for number, mark in enumerate(marks) for at, place in enumerate(mark.places))
    last = None
    for place, number, at in rows:
        mark = marks[number]
        cells = [" "] * room
        cells[column(0)] = "┊"
        if np.isfinite([mark.lower[at], mark.upper[at]]).all():
            first, final = column(mark.lower[at]), column(mark.upper[at])
            cells[first : final + 1] = "─" * (final + 1 - first)
        if np.isfinite(mark.estimates[at]):
            cells[column(mark.estimates[at])] = _TAGS[number % len(_TAGS)] if len(marks) > 1 else "●"
        name = "" if round(place) == last else names[round(place)]
        last = round(place)
        yield Text.assemble(
            f"{name:<{margin}}", ("".join(cells).rstrip(), f"color({_colour(mark.style)})"), no_wrap=True
        )
    yield from scale.under(margin, room)
    if labels := [f"{tag}\u00a0{printable(mark.label)}" for tag, mark in zip(_TAGS, marks, strict=False) if mark.label]:
        yield Text("  ".join(labels))


def _extent(mark: Mark) -> tuple[Floats, Floats]:
    if isinstance(mark, Band):
        return mark.x, np.append(mark.lower, mark.upper)
    if isinstance(mark, Intervals):
        values = np.concatenate([mark.estimates, mark.lower, mark.upper])
        return (mark.places, values) if mark.upright else (values, mark.places)
    assert not isinstance(mark, Cells)
    return mark.x, mark.y


def _clipped(start: Floats, end: Floats) -> list[list[float]] | None:
    """The part of a segment that is inside the frame."""
    move = end - start
    if not np.isfinite(move).all():
        return None
    enters = 0.0
    leaves = 1.0
    for origin, change in zip(start.tolist(), move.tolist(), strict=True):
        if change:
            crossings = (-origin / change, (1 - origin) / change)
            enters = max(enters, min(crossings))
            leaves = min(leaves, max(crossings))
        elif not 0 <= origin <= 1:
            return None
    return [(start + share * move).clip(0, 1).tolist() for share in (enters, leaves)] if enters <= leaves else None


def _colour(style: Style | None) -> int:
    """The nearest of the terminal's 256. Near-black would vanish on a dark background."""
    if style is None:
        return _FAINT
    colour = Color.parse(style.colour)
    if max(colour.get_truecolor()) < 40:
        return _FAINT
    return colour.downgrade(ColorSystem.EIGHT_BIT).number or _FAINT
