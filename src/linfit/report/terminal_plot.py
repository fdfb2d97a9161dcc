"""Draw a chart in the terminal, in Braille dots from plotille."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import plotille
from rich.console import Console
from rich.text import Text

from linfit.numerics.linalg import Floats
from linfit.report.charts import Chart, Panel
from linfit.report.document import printable

_HEIGHT = 15
_MARGIN = 11
_COLOURS = (33, 196, 40, 208, 135, 44, 130, 244, 205, 184, 19, 29, 250)
_TAGS = "abcdefghijklmnopqrstuvwxyz"


def show(chart: Chart, stderr: bool) -> None:
    console = Console(stderr=stderr)
    with console.capture() as captured:
        for panel in (panel for row in chart for panel in row):
            for line in _lines(panel, max(min(console.width, 110) - _MARGIN - 1, 20)):
                console.print(line, soft_wrap=line.no_wrap)
    console.file.write(captured.get())


def _lines(panel: Panel, width: int) -> Iterator[Text]:
    """Each named line carries a letter, so that it can be told without colour."""
    curves = [
        (mark, _scaled(mark.x, panel.log_x), _scaled(y, panel.log_y))
        for mark in panel.marks
        for y in (mark.y if mark.kind == "band" else [mark.y])
    ]
    land = panel.landscape
    (left, right), (low, high) = (
        _limits(np.concatenate([curve[axis] for curve in curves]) if land is None else (land.x, land.y)[axis - 1])
        for axis in (1, 2)
    )
    canvas = plotille.Canvas(width, _HEIGHT, xmin=0, ymin=0, xmax=1 + 0.5 / width, ymax=1 + 0.25 / _HEIGHT, mode="byte")
    if land is not None:
        rings = np.floor(np.log(np.maximum(land.gap, 1e-3 * land.gap.max())) / 1.2)
        for row, column in np.argwhere((np.diff(rings, axis=0)[:, 1:] != 0) | (np.diff(rings, axis=1)[1:] != 0))[::4]:
            canvas.point(column / len(land.x), row / len(land.y), color=240)
    legend, tags = Text(), list[tuple[Any, ...]]()
    for mark, x, y in curves:
        colour = 244 if mark.kind in ("guide", "band") else _COLOURS[mark.colour % len(_COLOURS)]
        points = np.column_stack([(x - left) / (right - left), (y - low) / (high - low)])
        points = points[(np.abs(points - 0.5) <= 0.5).all(axis=1)].tolist()
        _trace(
            canvas,
            points[:: 4 if mark.kind == "band" else 1],
            mark.kind in ("points", "band") or len(points) == 1,
            colour,
        )
        if mark.label and points and mark.kind != "band":
            tag = _TAGS[len(tags) % len(_TAGS)]
            tags.append((*points[0 if mark.kind == "guide" else min(1, len(points) - 1) if land else -1], tag, colour))
            legend.append(f"{tag}\u00a0{printable(mark.label)}  ", f"color({colour})")
    if bands := [printable(mark.label or "") for mark in panel.marks if mark.kind == "band"]:
        legend.append(f"dotted: {', '.join(bands)}", "dim")
    for x_at, y_at, tag, colour in tags:
        canvas.text(min(x_at, 1 - 1 / width), min(y_at, 1 - 0.5 / _HEIGHT), tag, color=colour)
    yield Text(f"\n{printable(panel.title)}", "bold cyan")
    yield Text(printable(panel.y_label) + ", log scale" * panel.log_y, "dim")
    for row, dots in enumerate(canvas.plot().splitlines()):
        tick = _tick(high - (high - low) * row / (_HEIGHT - 1), panel.log_y) if row % 7 == 0 else ""
        yield Text.from_ansi(f"{tick:>{_MARGIN - 2}} {'┤' if tick else '│'}{dots}", no_wrap=True)
    first, middle, last = (_tick(value, panel.log_x) for value in (left, (left + right) / 2, right))
    yield Text(f"{'└':>{_MARGIN}}{'─' * width}", no_wrap=True)
    yield Text(f"{'':{_MARGIN}}{first:<10}{middle:^{width - 20}}{last:>10}", no_wrap=True)
    yield Text(f"{'':{_MARGIN}}{printable(panel.x_label) + ', log scale' * panel.log_x:^{width}}".rstrip(), "dim")
    if legend:
        yield legend


def _trace(canvas: Any, points: list[list[float]], dotted: bool, colour: int) -> None:
    for point in points if dotted else ():
        canvas.point(*point, color=colour)
    for start, end in () if dotted else pairwise(points):
        canvas.line(*start, *end, color=colour)


def _scaled(values: Floats, log: bool) -> Floats:
    return np.log10(values) if log else values


def _limits(values: Floats) -> tuple[float, float]:
    finite = values[np.abs(values) < 1e300]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    return (low, high) if high > low else (low - max(abs(low), 1) / 2, high + max(abs(low), 1) / 2)


def _tick(value: float, log: bool) -> str:
    return f"{10**value:.2g}" if log else f"{value:.4g}"
