"""Draw a chart as PNG, SVG, PDF or GIF with matplotlib."""

import io
import logging
import os
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from linfit.errors import Note, UsageError, quoted, warning
from linfit.extras import require
from linfit.files import replacing
from linfit.report.document import printable
from linfit.report.plots import fonts
from linfit.report.plots.chart import Axis, Band, Cells, Chart, Contours, Curve, Intervals, Mark, Panel

_FORMATS = ("png", "svg", "pdf")
_PANEL_WIDTH = 4.9  # inches
_PANEL_HEIGHT = 4.3
_DOTS, _GIF_DOTS = 130, 80  # to the inch
_GIF_MILLISECONDS = 12_000
_LAST_FRAME = 2000
_LONGEST_NAME = 48
_STYLE = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 12,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "legend.edgecolor": "white",
    "legend.fontsize": 9.5,
}
_MARKERS = "os^DvP<X>hp"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
_MOST_TEXTS = 130  # in a heat map


def check(path: str) -> str:
    """The file's format. Refuses, before any work, what could not be drawn."""
    kind = os.path.splitext(path)[1].lower().removeprefix(".")
    if kind not in _FORMATS:
        raise UsageError(f"--plot takes a name ending in .png, .svg or .pdf, or - for the terminal, not {path}.")
    load("--plot FILE")
    return kind


def load(purpose: str) -> None:
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    require("matplotlib", "plot", purpose)


def save(chart: Chart, path: str) -> None:
    picture = rendered(chart, check(path))
    with replacing(path) as stream:
        stream.write(picture)


def rendered(chart: Chart, kind: str) -> bytes:
    with _drawn(chart, _DOTS) as (figure, _):
        figure.savefig(stream := io.BytesIO(), format=kind)
    return stream.getvalue()


def animated(chart: Chart, frames: Sequence[tuple[str, Sequence[Sequence[Mark]]]]) -> bytes:
    """A GIF of a chart. Each frame has a caption, and more marks for each panel."""
    from PIL import Image

    pictures = []
    with _drawn(chart, _GIF_DOTS, [text for text, _ in frames]) as (figure, every_axes):
        caption = figure.suptitle(" ", x=0.01, ha="left")
        figure.canvas.draw()
        still = figure.canvas.copy_from_bbox(figure.bbox)
        for text, moving in frames:
            figure.canvas.restore_region(still)
            caption.set_text(printable(text))
            figure.draw_artist(caption)
            for axes, panel, marks in zip(every_axes, chart.panels, moving, strict=True):
                before = set(axes.get_children())
                for place, mark in enumerate(marks):
                    draw(axes, mark, panel, place)
                for artist in [each for each in axes.get_children() if each not in before]:
                    axes.draw_artist(artist)
                    artist.remove()
            pictures.append(Image.fromarray(np.array(figure.canvas.buffer_rgba())).convert("RGB"))
    palette = pictures[len(pictures) // 2].quantize(255, Image.Quantize.FASTOCTREE)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in pictures)
    durations = [min(_GIF_MILLISECONDS // len(frames), _LAST_FRAME // 2)] * len(rest) + [_LAST_FRAME]
    first.save(stream := io.BytesIO(), "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return stream.getvalue()


def font_notes(chart: Chart) -> list[Note]:
    if missing := fonts.choose(_characters(chart)).missing:
        return [
            warning(
                f"no installed font has {quoted(missing, 12)}, so the picture has boxes for those characters. "
                "Install a font that does, such as one of Noto's."
            )
        ]
    return []


def _characters(chart: Chart, more: Sequence[str] = ()) -> frozenset[str]:
    texts = list(more)
    for panel in chart.panels:
        texts += [panel.title, *(mark.label or "" for mark in panel.marks)]
        texts += [text for axis in (panel.x, panel.y) for text in (axis.label, *axis.names)]
    return frozenset(printable("".join(texts)))


@contextmanager
def _drawn(chart: Chart, dots: int, captions: Sequence[str] = ()) -> Iterator[tuple[Any, list[Any]]]:
    """The figure, and the axes of each panel. Every row fills its width."""
    from matplotlib import rc_context
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    heights = [max(_height(panel, chart.shared_legend) for panel in row) for row in chart.rows]
    width = max(_PANEL_WIDTH * max(map(len, chart.rows)), 7.0)
    style = _STYLE | {"font.family": fonts.choose(_characters(chart, captions)).families}
    with rc_context(style), warnings.catch_warnings(), np.errstate(all="ignore"):  # type: ignore[arg-type]
        warnings.simplefilter("ignore")  # `font_notes` tells of missing glyphs
        figure = Figure((width, sum(heights)), dots, layout=ConstrainedLayoutEngine(wspace=0.05, hspace=0.04))
        FigureCanvasAgg(figure)
        bands = figure.subfigures(len(chart.rows), squeeze=False, height_ratios=heights)[:, 0]
        every_axes = []
        shared: dict[str, Any] = {}
        for band, row in zip(bands, chart.rows, strict=True):
            for left, panel in enumerate(row, 1):
                every_axes.append(axes := band.add_subplot(1, len(row), left, projection="3d" if panel.z else None))
                own = _draw(axes, panel)
                if chart.shared_legend:
                    shared = shared | {label: each for label, each in own.items() if label not in shared}
                elif own and _is_filled(panel):
                    columns = 2 if max(map(len, own)) < 22 else 1
                    below = (0.5, -0.06 if panel.z else -0.15)
                    axes.legend(own.values(), own.keys(), loc="upper center", bbox_to_anchor=below, ncols=columns)
                elif own:
                    axes.legend(own.values(), own.keys(), loc="best")
        if shared:
            columns = max(1, min(len(shared), int(width * 11.5) // (max(map(len, shared)) + 6)))
            figure.set_figheight(sum(heights) + 0.22 * -(-len(shared) // columns))
            figure.legend(
                list(shared.values()), list(shared), loc="outside lower center", ncols=columns, columnspacing=1
            )
        yield figure, every_axes


def _is_filled(panel: Panel) -> bool:
    """Whether it leaves no room for a grid or a legend."""
    return panel.square or any(isinstance(mark, Contours | Cells) for mark in panel.marks)


def _height(panel: Panel, shared_legend: bool) -> float:
    if _is_filled(panel) and not shared_legend:
        return _PANEL_HEIGHT + 0.18 * sum(mark.label is not None for mark in panel.marks)
    lines = len(panel.y.names) * max(1, (len(panel.marks) - 1) / 2)
    return min(max(_PANEL_HEIGHT, 1 + 0.24 * lines), 20)


def _draw(axes: Any, panel: Panel) -> dict[str, Any]:
    """Returns what the legend should show."""
    axes.set_title(textwrap.fill(printable(panel.title), 40, max_lines=3))
    axes.set(xscale="log" if panel.x.log else "linear", yscale="log" if panel.y.log else "linear")
    if not _is_filled(panel):
        axes.grid(color="#eeeeee")
        axes.set_axisbelow(True)
    handles = [draw(axes, mark, panel, place) for place, mark in enumerate(panel.marks)]
    _set_axis(axes.xaxis, axes.set_xlim, panel.x)
    _set_axis(axes.yaxis, axes.set_ylim, panel.y)
    if panel.y.names:
        axes.invert_yaxis()
    if sum(map(len, panel.x.names)) > 36:
        axes.tick_params(axis="x", labelrotation=90 if len(panel.x.names) > 8 else 25)
    if panel.z:
        _set_axis(axes.zaxis, axes.set_zlim, panel.z)
        axes.set_box_aspect(None, zoom=0.88)
        axes.tick_params(labelsize=8.5, pad=0)
        axes.computed_zorder = False
        axes.view_init(36, -55)
    elif panel.square:
        axes.set_box_aspect(1)
    labelled = zip(panel.marks, handles, strict=True)
    return {_short(mark.label): handle for mark, handle in labelled if mark.label and handle is not None}


def _set_axis(drawn: Any, set_limits: Any, axis: Axis) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

    drawn.set_label_text(_short(axis.label))
    if axis.limits is not None:
        set_limits(axis.limits)
    if axis.names:
        set_limits(-0.5, len(axis.names) - 0.5)
        places = range(0, len(axis.names), len(axis.names) // 41 + 1)
        drawn.set_ticks(places, [_short(axis.names[place]) for place in places])
    elif axis.log:
        low, high = sorted(drawn.get_view_interval())
        if high < 10 * low:
            drawn.set_major_locator(MaxNLocator(5))
        elif high < 200 * low:
            drawn.set_major_locator(LogLocator(subs=(1, 3)))
        drawn.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        drawn.set_minor_formatter(NullFormatter())
    else:
        whole = axis.limits is not None and axis.limits[1] > 1 and axis.whole
        drawn.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10], integer=whole))


def _short(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_NAME + 12 else f"{text[:_LONGEST_NAME]}…{text[-11:]}"


def draw(axes: Any, mark: Mark, panel: Panel, place: int) -> Any:
    """Returns its entry for the legend, if it has one."""
    match mark:
        case Curve():
            return _curve(axes, mark, panel, place)
        case Band():
            return axes.fill_between(mark.x, mark.lower, mark.upper, color=mark.style.colour, alpha=0.16, linewidth=0)
        case Intervals():
            return _intervals(axes, mark)
        case Contours() if panel.z:
            return _relief(axes, mark) if mark.style is None else None
        case Contours():
            return _contours(axes, mark)
        case Cells():
            _cells(axes, mark)
            return None


def _curve(axes: Any, curve: Curve, panel: Panel, place: int) -> Any:
    """Hollow markers at staggered places keep curves that coincide visible."""
    style = curve.style
    if curve.kind == "arrow":
        head = {"arrowstyle": "-|>", "color": style.colour, "lw": 1.6, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", (curve.x[-1], curve.y[-1]), (curve.x[0], curve.y[0]), arrowprops=head, zorder=6)
        return axes.plot([], [], color=style.colour, marker=">", ms=5)[0]
    if curve.kind == "shapes":
        return axes.fill(curve.x, curve.y, facecolor=(style.colour, 0.16), edgecolor=(style.colour, 0.6), lw=0.8)[0]
    marker = None if style.marker is None else _MARKERS[style.marker % len(_MARKERS)]
    many = len(curve.x) >= 100
    line = {"lw": 1.7, "ls": _DASHES[style.dashes % len(_DASHES)], "marker": marker, "ms": 6, "mfc": "none"}
    staggered = line | {"markevery": (0.037 * place % 0.22, 0.22)}
    dots = {"marker": "o", "ls": "", "ms": 3 if many else 6, "alpha": 0.45 if many else 0.85, "mew": 0}
    options: dict[str, Any] = {
        "points": dots if marker is None else line | {"ls": "", "ms": 9, "mew": 1.6},
        "line": staggered if len(curve.x) > 3 else line,
        "series": line,
        "steps": line | {"drawstyle": "steps-post", "lw": max(3.2 - 0.35 * place, 1.1), "clip_on": False},
        "path": line | {"lw": 1.3, "ms": 4, "markevery": slice(0, 40), "alpha": 0.9},
        "trail": {"lw": 0.6, "marker": ".", "ms": 2, "alpha": 0.35},
        "theory": {"lw": 1.1, "ls": (0, (1, 5)) if style.dashes else (0, (1, 1.5))},
        "faint": {"lw": 0.8, "alpha": 0.45},
        "ring": {"marker": "o", "ls": "", "ms": 14, "mfc": "none", "mew": 2.2},
        "guide": {"lw": 1, "ls": "--"},
        "star": {"marker": "*", "ms": 14, "ls": "", "color": "gold", "mec": "black", "zorder": 5},
    }[curve.kind]
    if curve.kind == "path" and _ink(curve, panel) > 6:
        options |= {"alpha": 0.4, "lw": 0.7, "zorder": 1.9}
    x, y = (np.clip(values, -1e100, 1e100) for values in (curve.x, curve.y))
    handle = axes.plot(x, y, *([] if curve.z is None else [curve.z]), **{"color": style.colour} | options)[0]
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


def _relief(axes: Any, mark: Contours) -> None:
    x, y = np.meshgrid(mark.x, mark.y)
    axes.plot_surface(x, y, mark.z, color="#f3ecd9", alpha=0.5, lw=0, rcount=40, ccount=40, zorder=1)
    axes.contour(x, y, mark.z, mark.levels, colors="#8a8272", linewidths=0.5, zorder=1.5)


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
