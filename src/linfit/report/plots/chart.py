"""What to draw, whatever draws it: rows of panels that hold marks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from linfit.errors import Note, UsageError, warning
from linfit.numerics.linalg import Floats

PALETTE = (
    *("#1f77b4", "#d62728", "#2ca02c", "#ff7f0e", "#9467bd", "#17becf", "#8c564b", "#e377c2", "#9a9a00", "#000080"),
    *("#00806a", "#c2185b", "#5e35b1", "#6d9eeb", "#b8860b", "#7cb342", "#ff8a80", "#455a64", "#7f0000", "#111111"),
)
BLUE, RED, GREEN = PALETTE[:3]
GREY = "#666666"
ACROSS = 3  # panels in a row
Limits: TypeAlias = tuple[float, float]


@dataclass(frozen=True)
class Style:
    """Markers and dashes are numbered, and each drawer has its own list of them."""

    colour: str = BLUE
    marker: int | None = None
    dashes: int = 0


@dataclass(frozen=True, eq=False)
class Curve:
    """Points, or a line through them. A `minor` one is left out where there is little room, as in a terminal.

    NaN parts the pieces of a line, or one closed shape from the next.
    """

    kind: Literal[
        "points",
        "line",
        "series",
        "path",
        "trail",
        "steps",
        "theory",
        "guide",
        "star",
        "arrow",
        "shapes",
        "faint",
        "ring",
    ]
    x: Floats
    y: Floats
    label: str | None = None
    style: Style = Style()
    minor: bool = False
    z: Floats | None = None  # heights, in a panel that has them


@dataclass(frozen=True, eq=False)
class Band:
    x: Floats
    lower: Floats
    upper: Floats
    label: str | None = None
    style: Style = Style()


@dataclass(frozen=True, eq=False)
class Intervals:
    """Estimates with their intervals, which are NaN where there are none. They lie along x, unless `upright`."""

    places: Floats
    estimates: Floats
    lower: Floats
    upper: Floats
    label: str | None = None
    style: Style = Style()
    upright: bool = False


@dataclass(frozen=True, eq=False)
class Contours:
    """Level curves of z, which has a row for each y. If `shaded`, the part below the first level is filled."""

    x: Floats
    y: Floats
    z: Floats
    levels: Sequence[float]
    label: str | None = None
    style: Style | None = None  # None for faint ones in the background
    shaded: bool = False


@dataclass(frozen=True, eq=False)
class Cells:
    """A heat map on a log scale, with a text in each cell. NaN is drawn grey."""

    values: Floats
    texts: Sequence[Sequence[str]]
    label: str
    best: tuple[int, int]  # row and column


Mark: TypeAlias = Curve | Band | Intervals | Contours | Cells


@dataclass(frozen=True)
class Axis:
    label: str
    log: bool = False
    limits: Limits | None = None  # by default, those of the marks
    names: Sequence[str] = ()  # of the places 0, 1, 2…, which on a y axis run downwards
    whole: bool = False  # whether it counts


@dataclass(frozen=True)
class Panel:
    title: str
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)
    square: bool = False  # whether its frame is, so that its limits decide the shapes in it
    z: Axis | None = None  # in three dimensions, where its background contours become a surface


@dataclass(frozen=True)
class Chart:
    rows: list[list[Panel]]
    shared_legend: bool = False

    def __bool__(self) -> bool:
        return bool(self.rows)

    @property
    def panels(self) -> list[Panel]:
        return [panel for row in self.rows for panel in row]

    @classmethod
    def of(cls, groups: Sequence[Sequence[Panel]], shared_legend: bool = False) -> "Chart":
        """Each group begins a row, unless all are single panels. Its rows are about equally long."""
        if all(len(group) <= 1 for group in groups):
            groups = [[panel for group in groups for panel in group]]
        rows = []
        for group in groups:
            count = -(-len(group) // ACROSS)
            rows += [
                list(group[-(-len(group) * row // count) : -(-len(group) * (row + 1) // count)]) for row in range(count)
            ]
        return cls(rows, shared_legend)


def guide(x: Sequence[float] | Floats, y: Sequence[float] | Floats, label: str | None = None) -> Curve:
    return Curve("guide", np.asarray(x, float), np.asarray(y, float), label, Style(GREY))


def pieces(lines: Iterable[Floats]) -> Floats:
    """Lines, each an array of points (x, y), as the x and the y of one curve."""
    return np.vstack([each for line in lines for each in (line, np.full((1, 2), np.nan))] or [np.zeros((0, 2))]).T


def limits_of(values: Floats, margin: float = 0.05) -> Limits:
    """Of the finite values, and never empty."""
    finite = values[np.abs(values) < 1e300]
    if not len(finite):
        return (-1.0, 1.0)
    low = float(finite.min())
    high = float(finite.max())
    room = margin * (high - low) if high > low else (abs(low) or 1.0) / 2
    return (low - room, high + room)


class NotDrawable(Exception):
    """Its message completes "--panel NAME needs …"."""


Drawing = Callable[[], list[Panel]]


class Selection:
    """Gathers the panels of each fit or problem. One that was asked for and cannot be drawn is never passed over."""

    def __init__(self, asked: Sequence[str]) -> None:
        self._asked = asked
        self._groups: list[list[Panel]] = []
        self._faults: dict[str, str] = {}

    def add(self, drawings: Mapping[str, Drawing], usual: Sequence[str], subject: str = "") -> None:
        group: list[Panel] = []
        for name in self._asked or usual:
            try:
                panels = drawings[name]() if name in drawings else []
            except NotDrawable as fault:
                self._faults.setdefault(name, f"--panel {name} needs {fault}.")
                continue
            if subject:
                panels = [replace(panel, title=f"{subject}: {panel.title}") for panel in panels]
            group += panels
        self._groups.append(group)

    def chart(self, shared_legend: bool = False) -> tuple[Chart, list[Note]]:
        faults = [self._faults[name] for name in self._asked if name in self._faults]
        chart = Chart.of(self._groups, shared_legend)
        if faults and not chart:
            raise UsageError(" ".join(faults))
        return chart, [warning(fault) for fault in faults]
