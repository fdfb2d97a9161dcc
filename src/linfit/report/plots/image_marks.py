"""Draw single marks on matplotlib's axes."""

from typing import Any

import numpy as np

from linfit.report.document import printable
from linfit.report.plots.chart import Band, Cells, Contours, Curve, Intervals, Mark, Panel

_MARKERS = "os^DvP<X>hp"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
_MOST_TEXTS = 130  # in a heat map


def draw(axes: Any, mark: Mark, panel: Panel, place: int) -> Any:
    """Returns its entry for the legend, if it has one."""
    match mark:
        case Curve():
            return _curve(axes, mark, panel, place)
        case Band():
            return axes.fill_between(mark.x, mark.lower, mark.upper, color=mark.style.colour, alpha=0.16, linewidth=0)
        case Intervals():
            return _intervals(axes, mark)
        case Contours():
            return _contours(axes, mark)
        case Cells():
            _cells(axes, mark)
            return None


def _curve(axes: Any, curve: Curve, panel: Panel, place: int) -> Any:
    """Hollow markers at staggered places keep curves that coincide visible."""
    style = curve.style
    marker = None if style.marker is None else _MARKERS[style.marker % len(_MARKERS)]
    many = len(curve.x) >= 100
    line = {"lw": 1.7, "ls": _DASHES[style.dashes % len(_DASHES)], "marker": marker, "ms": 6, "mfc": "none"}
    staggered = line | {"markevery": (0.037 * place % 0.22, 0.22)}
    dots = {"marker": "o", "ls": "", "ms": 3 if many else 6, "alpha": 0.45 if many else 0.85, "mew": 0}
    options: dict[str, Any] = {
        "points": dots if marker is None else line | {"ls": "", "ms": 9, "mew": 1.6},
        "line": staggered if len(curve.x) > 3 else line,
        "steps": line | {"drawstyle": "steps-post", "lw": max(3.2 - 0.35 * place, 1.1), "clip_on": False},
        "path": line | {"lw": 1.3, "ms": 4, "markevery": slice(0, 40), "alpha": 0.9},
        "trail": {"lw": 0.6, "marker": ".", "ms": 2, "alpha": 0.35},
        "theory": {"lw": 1.1, "ls": (0, (1, 5)) if style.dashes else (0, (1, 1.5))},
        "guide": {"lw": 1, "ls": "--"},
        "star": {"marker": "*", "ms": 14, "ls": "", "color": "gold", "mec": "black", "zorder": 5},
    }[curve.kind]
    if curve.kind == "path" and _ink(curve, panel) > 6:
        options |= {"alpha": 0.4, "lw": 0.7, "zorder": 1.9}
    x, y = (np.clip(values, -1e100, 1e100) for values in (curve.x, curve.y))
    handle = axes.plot(x, y, **{"color": style.colour} | options)[0]
    if curve.kind != "guide":
        return handle
    if curve.label:
        upright = curve.x[0] == curve.x[-1]
        where = {"ha": "right", "va": "top", "rotation": 90} if upright else {"ha": "right", "va": "bottom"}
        at = (curve.x[-1], curve.y[-1])
        axes.annotate(curve.label, at, (-2, 2), textcoords="offset points", color=style.colour, size=9, **where)
    return None


def _ink(curve: Curve, panel: Panel) -> float:
    """A path's length, in widths of the frame."""
    width = np.ptp(panel.x.limits or curve.x)
    return float(np.nansum((np.hypot(np.diff(curve.x), np.diff(curve.y)) / width).clip(0, 2)))


def _intervals(axes: Any, mark: Intervals) -> Any:
    colour = mark.style.colour
    marker = _MARKERS[(mark.style.marker or 0) % len(_MARKERS)]
    (axes.vlines if mark.upright else axes.hlines)(mark.places, mark.lower, mark.upper, color=colour, lw=1.8)
    points = (mark.places, mark.estimates) if mark.upright else (mark.estimates, mark.places)
    return axes.plot(*points, color=colour, marker=marker, ls="", ms=6)[0]


def _contours(axes: Any, mark: Contours) -> Any:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    if mark.style is None:
        axes.contour(mark.x, mark.y, mark.z, mark.levels, colors="#b8c2cc", linewidths=0.7, linestyles="-", zorder=1)
        return None
    colour = mark.style.colour
    axes.contour(mark.x, mark.y, mark.z, mark.levels, colors=colour, linewidths=1.5, linestyles="-", zorder=1.5)
    if not mark.shaded:
        return Line2D([], [], color=colour)
    least = float(mark.z.min())
    for level in mark.levels:
        if least < level:
            axes.contourf(mark.x, mark.y, mark.z, [least, level], colors=colour, alpha=0.15, zorder=0.5)
    return Patch(facecolor=(colour, 0.15), edgecolor=colour)


def _cells(axes: Any, cells: Cells) -> None:
    from matplotlib import colormaps
    from matplotlib.colors import LogNorm
    from matplotlib.patches import Rectangle
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    values = np.ma.masked_invalid(cells.values.clip(1e-16))
    low = float(values.min()) if values.count() else 1.0
    high = max(float(values.max()) if values.count() else 1.0, 1.5 * low)
    scale = LogNorm(low, high)
    colours = colormaps["viridis_r"].with_extremes(bad="#e4e4e4")
    rows, columns = values.shape
    image = axes.pcolormesh(np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5, values, cmap=colours, norm=scale)
    if values.count():
        ticks = LogLocator() if high > 100 * low else MaxNLocator(5)
        bar = axes.figure.colorbar(image, ax=axes, label=cells.label, ticks=ticks, format="%.2g")
        bar.ax.yaxis.set_minor_locator(NullLocator())
    best_row, best_column = cells.best
    if values.count():
        axes.add_patch(Rectangle((best_column - 0.5, best_row - 0.5), 1, 1, fill=False, ec="#d62728", lw=2.5))
    for row, column in np.ndindex(rows, columns) if values.size <= _MOST_TEXTS else ():
        dark = cells.values[row, column] > np.sqrt(low * high)
        text = printable(cells.texts[row][column]).replace(" ", "\n" if columns > 3 else " ")
        size = 9 if columns < 5 else 36 / columns
        axes.text(column, row, text, ha="center", va="center", size=size, color="white" if dark else "black")
