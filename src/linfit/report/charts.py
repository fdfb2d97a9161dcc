"""What to draw, whatever draws it: rows of panels that hold marks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.special import ndtri

from linfit.numerics.linalg import Floats
from linfit.results.record import Record
from linfit.solvers._trace import Point
from linfit.workflows.plot_data import Landscape, Scene

GAP_RANGE = (1e-16, 1e12)
_NAMED_PATHS = 8


@dataclass(frozen=True)
class Mark:
    kind: Literal["points", "line", "path", "band", "guide", "star"]
    x: Floats
    y: Floats  # of a band: its lower and upper edges
    label: str | None = None
    colour: int = 0


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    y_label: str
    marks: list[Mark] = field(default_factory=list)
    log_x: bool = False
    log_y: bool = False
    landscape: Landscape | None = None


Chart = list[list[Panel]]


def of_fit(record: Record, scenes: Mapping[str, Scene]) -> Chart:
    chart: Chart = []
    for label, scene in scenes.items():
        own = record["groups"][label] if "groups" in record else record
        panels = [_data(own, scene, f"{label}: " if "groups" in record else "")]
        if len(scene.trace) > 2:
            panels.append(_gaps({own["solver"]["name"]: scene.trace}, "iteration", {own["solver"]["name"]: 1}))
        if scene.path:
            panels += _validation(own["cross_validation"], scene.path)
        if "diagnostics" in own:
            panels += _residuals(scene.sample)
        across = 2 if len(panels) == 4 else 3
        chart += [panels[first : first + across] for first in range(0, len(panels), across)]
    single = [row[0] for row in chart]
    return (
        [single[first : first + 3] for first in range(0, len(single), 3)]
        if all(len(row) == 1 for row in chart)
        else chart
    )


def of_race(traces: Mapping[tuple[str, str], Sequence[Point]], landscapes: Mapping[str, Landscape]) -> Chart:
    files = list(dict.fromkeys(file for file, _ in traces))
    colours = {label: place for place, label in enumerate(dict.fromkeys(label for _, label in traces))}
    chart = []
    for file in files:
        own = {label: points for (name, label), points in traces.items() if name == file}
        row = [
            _gaps(own, "iteration", colours, f"{file}: " * (len(files) > 1)),
            _gaps(own, "seconds", colours),
        ]
        if (land := landscapes.get(file)) is not None:
            marks = [Mark("path", path[:, 0], path[:, 1], label, colours[label]) for label, path in land.paths.items()]
            marks.append(Mark("star", land.best[:1], land.best[1:]))
            row.append(Panel("Paths over the loss", land.names[0], land.names[1], marks, landscape=land))
        chart.append(row)
    return chart


def _gaps(traces: Mapping[str, Sequence[Point]], axis: str, colours: Mapping[str, int], prefix: str = "") -> Panel:
    marks = []
    for label, points in traces.items():
        x, gaps = (np.array([getattr(point, key) for point in points[1:]], float) for key in (axis, "gap"))
        kind: Literal["points", "line"] = "line" if len(x) > 1 else "points"
        marks.append(
            Mark(
                kind,
                np.maximum(x, 1e-7),
                np.nan_to_num(gaps, nan=np.inf).clip(*GAP_RANGE),
                label,
                colours[label],
            )
        )
    title = f"{prefix}Gap by {'iteration' if axis == 'iteration' else 'time'}"
    return Panel(title, axis, "gap: (loss − least) / least", marks, log_x=True, log_y=True)


def _data(record: Record, scene: Scene, prefix: str) -> Panel:
    sample, band, target, used = scene.sample, scene.band, record["target"], record["rows"]["used"]
    share = " (a sample)" * (used > len(sample["observed"]))
    if band is None:
        ends = np.array([sample["observed"].min(), sample["observed"].max()])
        marks = [Mark("points", sample["fitted"], sample["observed"]), Mark("guide", ends, ends)]
        return Panel(f"{prefix}Observed against fitted{share}", f"fitted {target}", f"observed {target}", marks)
    level = f"{100 * record['model']['level']:g}%"
    reaches = {
        "prediction": band.prediction,
        "credible" if "bayes" in record else "confidence": band.confidence,
    }
    marks = [
        Mark(
            "band",
            band.x,
            band.fitted + np.outer([-1, 1], reach),
            f"{level} {name}",
            1 if name != "prediction" else 7,
        )
        for name, reach in reaches.items()
        if np.isfinite(reach).all()
    ]
    marks += [
        Mark("points", sample["feature"], sample["observed"]),
        Mark("line", band.x, band.fitted, "fit", 1),
    ]
    return Panel(f"{prefix}Data and fit{share}", band.name, target, marks)


def _validation(found: Record, path: Mapping[str, Floats]) -> list[Panel]:
    grid, mse, error = (np.array([point[key] for point in found["path"]]) for key in ("penalty", "mse", "std_error"))

    def choices(low: float, high: float) -> list[Mark]:
        return [
            Mark("guide", np.full(2, found[rule]["penalty"]), np.array([low, high]), rule) for rule in ("min", "1se")
        ]

    largest = sorted(path, key=lambda name: -np.abs(path[name]).max())
    lines = [
        Mark("line", grid, path[name], name if place < _NAMED_PATHS else None, place)
        for place, name in enumerate(largest)
    ]
    values = np.array(list(path.values()))
    curve = [Mark("band", grid, mse + np.outer([-1, 1], error), "one std. error"), Mark("line", grid, mse)]
    penalty = found["parameter"]
    return [
        Panel(
            "Path of the slopes",
            penalty,
            "slope, in the penalty's units",
            lines + choices(values.min(), values.max()),
            True,
        ),
        Panel(
            "Held-out error",
            penalty,
            "mean squared error",
            curve + choices((mse - error).min(), (mse + error).max()),
            True,
        ),
    ]


def _residuals(sample: Mapping[str, Floats]) -> list[Panel]:
    fitted, standard, leverage = sample["fitted"], sample["standardized"], sample["leverage"]
    ordered = np.sort(standard[np.isfinite(standard)])
    normal = ndtri((np.arange(len(ordered)) + 0.5) / len(ordered))

    def about_zero(x: Floats, y: Floats) -> list[Mark]:
        return [Mark("points", x, y), Mark("guide", np.array([x.min(), x.max()]), np.zeros(2))]

    name = "standardised residual"
    return [
        Panel("Residuals against fitted", "fitted", "residual", about_zero(fitted, sample["observed"] - fitted)),
        Panel(
            "Normal Q-Q",
            "normal quantile",
            name,
            [Mark("points", normal, ordered), Mark("guide", normal, normal)],
        ),
        Panel(
            "Scale against location",
            "fitted",
            f"√|{name}|",
            [Mark("points", fitted, np.sqrt(np.abs(standard)))],
        ),
        Panel("Residuals against leverage", "leverage", name, about_zero(leverage, standard)),
    ]
