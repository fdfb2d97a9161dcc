"""An animation as one page that needs no network. Its script only draws the numbers that it is given."""

import base64
import hashlib
import json
import math
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from linfit.extras import require
from linfit.numerics.linalg import Floats
from linfit.report.document import printable
from linfit.report.plots.animation import Film, Reel
from linfit.report.plots.chart import Axis, Contours, Curve, Mark, Panel, pieces

_DIGITS = 6
_RING_POINTS = 150
_LOG_TICKS = 8
_LONGEST_TEXT = 80


def load() -> Any:
    return require("plotly.offline", "plot", "--animate FILE.html")


def page(title: str, command: str, films: Sequence[Film]) -> bytes:
    """Its policy lets only these two scripts run, and lets nothing be fetched."""
    folder = files(__package__)
    scripts = [load().get_plotlyjs(), (folder / "animation.js").read_text(encoding="utf-8")]
    hashes = (base64.b64encode(hashlib.sha256(each.encode()).digest()).decode() for each in scripts)
    data = json.dumps(list(map(_stage, films)), separators=(",", ":"), allow_nan=False)
    return (
        Template((folder / "animation.html").read_text(encoding="utf-8"))
        .substitute(
            title=escape(printable(title)),
            command=escape(printable(command)),
            allowed=" ".join(f"'sha256-{each}'" for each in hashes),
            data=data.replace("<", "\\u003c"),
            library=scripts[0],
            player=scripts[1],
        )
        .encode()
    )


def _stage(film: Film) -> dict[str, Any]:
    backdrop = film.stage.backdrop
    return {
        "setting": {_text(key): _text(value) for key, value in film.stage.setting.items()},
        "views": {name: _view(panel) for name, panel in film.views.items()},
        "terms": list(map(_text, film.reels[0].run.history.terms.labels)) if film.reels[0].coefficients.size else [],
        "fitX": _numbers(backdrop.fit_x, 12) if backdrop else [],
        "isCurve": bool(backdrop and backdrop.is_curve),
        "runs": list(map(_run, film.reels)),
    }


def _run(reel: Reel) -> dict[str, Any]:
    run = reel.run
    iterative = run.summary.iterative
    stable = iterative.stable_learning_rate if iterative and not iterative.stochastic else None
    return {
        "name": _text(run.swept or run.name),
        "setting": {key: str(value) for key, value in run.setting.items()},
        "colour": run.style.colour,
        "dashed": bool(run.style.dashes and not run.swept),
        "minor": run.minor and not run.swept,
        "ending": str(run.summary.status) + (f"; stable below a learning rate of {stable:.4g}" if stable else ""),
        "captions": list(map(_text, reel.captions)),
        "rows": [each.tolist() for each in reel.rows],
        "at": _numbers(reel.at, 12),
        **{name: _numbers(getattr(reel, name)) for name in ("gaps", "fits", "positions", "arrows", "coefficients")},
    }


def _view(panel: Panel) -> dict[str, Any]:
    marks = [mark for each in panel.marks if (mark := _mark(each))]
    return {"title": panel.title, "x": _axis(panel.x), "y": _axis(panel.y), "square": panel.square, "marks": marks}


def _axis(axis: Axis) -> dict[str, Any]:
    """Plotly reads tags and entities in a title, and gives the range of a log axis in logarithms."""
    assert axis.limits is not None
    ends = np.log10(axis.limits) if axis.log else np.array(axis.limits)
    decades = {"dtick": math.ceil(np.ptp(ends) / _LOG_TICKS)} if axis.log else {}
    return decades | {
        "title": {"text": escape(_text(axis.label), quote=False), "standoff": 8},
        "type": "log" if axis.log else "linear",
        "range": ends.tolist(),
    }


def _mark(mark: Mark) -> dict[str, Any] | None:
    if isinstance(mark, Contours):
        from contourpy import contour_generator

        rings = contour_generator(mark.x, mark.y, mark.z)
        lines = (np.asarray(line) for level in mark.levels for line in rings.lines(level))
        x, y = pieces(np.vstack([line[:: len(line) // _RING_POINTS + 1], line[-1:]]) for line in lines)
        return {"kind": "line", "x": _numbers(x), "y": _numbers(y), "colour": mark.style.colour if mark.style else None}
    if isinstance(mark, Curve):
        return {"kind": mark.kind, "x": _numbers(mark.x, 12), "y": _numbers(mark.y), "colour": mark.style.colour}
    return None


def _numbers(values: Floats, digits: int = _DIGITS) -> Any:
    """To so many digits of their spread, where that is less than their size. What is not finite is null."""
    if values.ndim > 1:
        return [_numbers(row, digits) for row in values]
    finite = values[np.isfinite(values)]
    if len(finite) > 1 and (spread := np.ptp(finite)) > 0:
        digits = min(digits + max(int(np.log10(np.abs(finite).max() / spread)), 0), 17)
    return [float(f"{value:.{digits}g}") if np.isfinite(value) else None for value in values.tolist()]


def _text(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
