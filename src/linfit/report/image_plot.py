"""Draw a chart into a PNG, SVG or PDF file with matplotlib."""

import logging
import os
import warnings
from typing import Any

import numpy as np

from linfit.errors import UsageError
from linfit.extras import require
from linfit.files import replacing
from linfit.report.charts import Chart, Mark, Panel
from linfit.report.document import printable

_FORMATS = ("png", "svg", "pdf")
_COLOURS = (
    *("#1f77b4", "#d62728", "#2ca02c", "#ff7f0e", "#9467bd", "#17becf", "#8c564b"),
    *("#7f7f7f", "#e377c2", "#bcbd22", "#000080", "#00806a", "#111111"),
)
_STYLE = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "legend.edgecolor": "white",
    "legend.fontsize": 9,
}


def check(path: str) -> str:
    """The file's format. Refuses, before any work, what could not be drawn."""
    kind = os.path.splitext(path)[1].lower().removeprefix(".")
    if kind not in _FORMATS:
        raise UsageError(f"--plot takes a name ending in .png, .svg or .pdf, or - for the terminal, not {path}.")
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    require("matplotlib", "plot", "--plot FILE")
    return kind


def save(chart: Chart, path: str, shared_legend: bool = False) -> None:
    kind = check(path)
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    across = max(map(len, chart))
    with rc_context(_STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):  # type: ignore[arg-type]
        warnings.simplefilter("ignore")  # about glyphs that the font lacks
        figure = Figure((max(4.8 * across, 6.4), 4.2 * len(chart) + 0.4), layout="constrained")
        handles: dict[str, Any] = {}
        for top, row in enumerate(chart):
            for left, panel in enumerate(row):
                axes = figure.add_subplot(len(chart), across, top * across + left + 1)
                own = _draw(axes, panel)
                handles = handles | {label: each for label, each in own.items() if label not in handles}
                if own and not shared_legend:
                    axes.legend(own.values(), own.keys())
        if shared_legend:
            columns = max(1, min(len(handles), 44 * across // (max(map(len, handles), default=0) + 4)))
            figure.legend(
                list(handles.values()),
                list(handles),
                loc="outside lower center",
                ncols=columns,
                columnspacing=1.2,
            )
        with replacing(path) as stream:
            figure.savefig(stream, format=kind, dpi=130)


def _draw(axes: Any, panel: Panel) -> dict[str, Any]:
    """Returns what the legend should show."""
    from matplotlib.ticker import FuncFormatter, NullFormatter

    axes.set(title=printable(panel.title), xlabel=printable(panel.x_label), ylabel=printable(panel.y_label))
    for axis, scale, log in (
        (axes.xaxis, axes.set_xscale, panel.log_x),
        (axes.yaxis, axes.set_yscale, panel.log_y),
    ):
        if log:
            scale("log")
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axis.set_minor_formatter(NullFormatter())
    if (land := panel.landscape) is not None:
        levels = land.gap.max() * np.geomspace(2e-4, 1, 16)
        axes.contour(land.x, land.y, land.gap, levels, colors="#b8c2cc", linewidths=0.7)
    else:
        axes.grid(color="#eeeeee")
        axes.set_axisbelow(True)
    drawn = [(mark, _mark(axes, mark)) for mark in panel.marks]
    if land is not None:
        for mark, line in drawn[:-1]:  # the more ink a path takes, the fainter and further back it is
            ink = np.nansum(np.hypot(np.diff(mark.x) / np.ptp(land.x), np.diff(mark.y) / np.ptp(land.y)).clip(0, 2))
            line.set(
                alpha=float(np.clip(4 / (ink + 1), 0.15, 0.9)), zorder=2 + 1 / (1 + ink), lw=1.2 if ink < 20 else 0.4
            )
        axes.set(xlim=land.x[[0, -1]], ylim=land.y[[0, -1]])
    return {printable(mark.label): handle for mark, handle in drawn if mark.label and mark.kind != "guide"}


def _mark(axes: Any, mark: Mark) -> Any:
    colour, count = _COLOURS[mark.colour % len(_COLOURS)], len(mark.x)
    if mark.kind == "band":
        return axes.fill_between(mark.x, *mark.y, color=colour, alpha=0.16, linewidth=0)
    if mark.kind == "guide" and mark.label:
        height = -12 if mark.label == "1se" else 0
        axes.annotate(mark.label, (mark.x[-1], mark.y[-1]), (3, height), textcoords="offset points", va="top")
    styles: dict[str, dict[str, Any]] = {
        "points": {
            "marker": "o",
            "ls": "",
            "ms": 6 if count < 100 else 3,
            "alpha": 0.85 if count < 100 else 0.45,
            "mew": 0,
        },
        "line": {"lw": 1.6, "ls": ("-", "--", ":")[mark.colour // len(_COLOURS) % 3]},
        "path": {"lw": 1.2, "marker": "o", "ms": 2.5, "alpha": 0.85},
        "guide": {"lw": 1, "ls": "--", "color": "#555555"},
        "star": {"marker": "*", "ms": 13, "ls": "", "color": "gold", "mec": "black", "zorder": 5},
    }
    return axes.plot(mark.x, mark.y, **{"color": colour, **styles[mark.kind]})[0]
