"""Draw a chart as PNG, SVG or PDF with matplotlib."""

import io
import logging
import os
import textwrap
import warnings
from typing import Any

import numpy as np

from linfit.errors import UsageError
from linfit.extras import require
from linfit.files import replacing
from linfit.report.document import printable
from linfit.report.plots import image_marks
from linfit.report.plots.chart import Axis, Cells, Chart, Contours, Panel

_FORMATS = ("png", "svg", "pdf")
_PANEL_WIDTH = 4.9  # inches
_PANEL_HEIGHT = 4.3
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
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    across = max(map(len, chart.rows))
    heights = [max(_height(panel, chart.shared_legend) for panel in row) for row in chart.rows]
    width = max(_PANEL_WIDTH * across, 7.0)
    with rc_context(_STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):  # type: ignore[arg-type]
        warnings.simplefilter("ignore")  # about glyphs that the font lacks
        figure = Figure((width, sum(heights)), layout=ConstrainedLayoutEngine(wspace=0.05, hspace=0.04))
        grid = figure.add_gridspec(len(chart.rows), across, height_ratios=heights)
        shared: dict[str, Any] = {}
        for top, row in enumerate(chart.rows):
            for left, panel in enumerate(row):
                axes = figure.add_subplot(grid[top, left])
                own = _draw(axes, panel)
                if chart.shared_legend:
                    shared = shared | {label: each for label, each in own.items() if label not in shared}
                elif own and _is_filled(panel):
                    columns = 2 if max(map(len, own)) < 22 else 1
                    axes.legend(
                        own.values(), own.keys(), loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=columns
                    )
                elif own:
                    axes.legend(own.values(), own.keys(), loc="best")
        if shared:
            columns = max(1, min(len(shared), int(width * 11.5) // (max(map(len, shared)) + 6)))
            figure.set_figheight(sum(heights) + 0.22 * -(-len(shared) // columns))
            figure.legend(
                list(shared.values()), list(shared), loc="outside lower center", ncols=columns, columnspacing=1
            )
        stream = io.BytesIO()
        figure.savefig(stream, format=kind, dpi=130)
    return stream.getvalue()


def _is_filled(panel: Panel) -> bool:
    """Whether it leaves no room for a grid or a legend."""
    return any(isinstance(mark, Contours | Cells) for mark in panel.marks)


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
    handles = [image_marks.draw(axes, mark, panel, place) for place, mark in enumerate(panel.marks)]
    _set_axis(axes.xaxis, axes.set_xlim, panel.x)
    _set_axis(axes.yaxis, axes.set_ylim, panel.y)
    if panel.y.names:
        axes.invert_yaxis()
    if sum(map(len, panel.x.names)) > 36:
        axes.tick_params(axis="x", labelrotation=90 if len(panel.x.names) > 8 else 25)
    if panel.equal:
        axes.set_aspect("equal")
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
        whole = axis.limits is not None and axis.limits[0] == 0 and axis.limits[1] > 1
        drawn.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10], integer=whole))


def _short(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_NAME + 12 else f"{text[:_LONGEST_NAME]}…{text[-11:]}"
