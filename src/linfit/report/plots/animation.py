"""Runs as an animation: three linked views, and where each run stands in them at each moment."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linfit.errors import Note, note
from linfit.inference.playback import Backdrop, Moment, moments
from linfit.inference.runs import coefficients_at
from linfit.inference.surface import Surface
from linfit.numerics.linalg import Floats, Integers
from linfit.report.plots import image, surfaces
from linfit.report.plots.chart import GREY, Axis, Chart, Curve, Mark, Panel, Style, guide, limits_of
from linfit.report.plots.run_panels import GAP_LABEL, LEAST_GAP, DrawnRun, gap_limits

MOST_STAGES = 12
_MOST_MOMENTS = 240  # of one run
_NUMBERS = 250_000  # of all moments together, which keeps a page under 10 MB
_NUMBERS_IN_TEXT = 8  # as much room as a moment's caption and punctuation take
_MARKED_ROWS = 8
_GIF_FRAMES = 72
_GIF_RUNS = 8
_LINEAR_ITERATIONS = 150
_ARROW = 0.2  # of the frame, where the loss is as steep as at the start
_FAR = 1e3  # frames away, past which nothing is drawn


@dataclass(frozen=True, eq=False)
class Stage:
    """One problem, and the runs on it. Its `setting` tells it from the others."""

    setting: Mapping[str, str]
    backdrop: Backdrop | None
    surface: Surface | None
    runs: Sequence[DrawnRun]
    finish_gap: float | None = None


@dataclass(frozen=True, eq=False)
class Reel:
    """One run. Each array has a row for each moment, and no columns if its view is not there."""

    run: DrawnRun
    at: Floats
    captions: list[str]
    gaps: Floats  # the place in the view of the gap
    fits: Floats  # heights at the backdrop's places
    positions: Floats
    arrows: Floats  # where the arrow from each position ends
    coefficients: Floats
    rows: list[Integers]  # places in the backdrop of those that were just used


@dataclass(frozen=True, eq=False)
class Film:
    """A stage as it is drawn."""

    stage: Stage
    views: dict[str, Panel]  # their marks that do not move, under the names "data", "loss" and "gap"
    reels: list[Reel]


def films_of(stages: Sequence[Stage]) -> tuple[list[Film], list[Note]]:
    notes = [note(f"--animate shows only the first {MOST_STAGES} problems.")] * (len(stages) > MOST_STAGES)
    stages = stages[:MOST_STAGES]
    if all(run.summary.iterations <= 1 for stage in stages for run in stage.runs):
        notes.append(note("one step reaches the end, so little moves. Try --solver sgd, or --solver gd --textbook."))
    numbers = sum(len(stage.runs) * _numbers_in_a_moment(stage) for stage in stages)
    most = int(np.clip(_NUMBERS // numbers, 3, _MOST_MOMENTS))
    with np.errstate(all="ignore"):  # a diverged run overflows
        return [_film(stage, most) for stage in stages], notes


def _numbers_in_a_moment(stage: Stage) -> int:
    backdrop = stage.backdrop
    shown = len(backdrop.fit_x) + backdrop.terms.shape[1] + _MARKED_ROWS // 2 if backdrop else 0
    return 8 + _NUMBERS_IN_TEXT + shown


def _film(stage: Stage, most: int) -> Film:
    backdrop, surface = stage.backdrop, stage.surface
    played = [moments(run.history, surface, most) for run in stage.runs]
    views, frame = {}, None
    if backdrop:
        starts = [backdrop.fit(each[0].w) for each in played if each[0].w is not None]
        up = Axis(backdrop.up, limits=limits_of(np.concatenate([backdrop.y, *starts]), margin=0.15))
        data = Curve("points", backdrop.x, backdrop.y, None, Style(GREY))
        views["data"] = Panel("The fit", Axis(backdrop.across, limits=limits_of(backdrop.x)), up, [data])
    if surface:
        frame = surfaces.frame_of(surface, [surface.positions(_points(each)) for each in played])
        views["loss"] = surfaces.bowl(frame, title="The loss")
    longest = max(each[-1].at for each in played)
    across = Axis("iteration", limits=(-0.03 * longest, 1.03 * longest or 1), whole=True)
    if longest > _LINEAR_ITERATIONS:
        across = Axis("1 + iteration", True, (0.9, 1.2 * longest))
    line = [guide(across.limits, [stage.finish_gap] * 2, "finish")] if stage.finish_gap and across.limits else []
    views["gap"] = Panel("The gap", across, Axis(GAP_LABEL, True, gap_limits(stage.runs, stage.finish_gap)), [*line])
    reels = [_reel(run, each, backdrop, frame, across.log) for run, each in zip(stage.runs, played, strict=True)]
    return Film(stage, views, reels)


def _points(played: Sequence[Moment]) -> Floats:
    return np.array([() if each.w is None else each.w for each in played], float)


def _reel(
    run: DrawnRun, played: Sequence[Moment], backdrop: Backdrop | None, frame: surfaces.Frame | None, log: bool
) -> Reel:
    history, points = run.history, _points(played)
    at = np.array([each.at for each in played], float)
    gaps = np.nan_to_num([each.gap for each in played], nan=np.inf).clip(LEAST_GAP, 1e100)
    fits = positions = arrows = coefficients = points[:, :0]
    rows = [each.rows[:0] for each in played]
    if points.size:
        coefficients = np.array([coefficients_at(history.terms, history.coordinates, w) for w in points])
    if backdrop and points.size:
        far = _FAR * (np.abs(backdrop.y).max() or 1)
        fits = np.array([backdrop.fit(w) for w in points]).clip(-far, far)
        rows = [np.flatnonzero(np.isin(backdrop.numbers, each.rows))[:_MARKED_ROWS] for each in played]
    if frame:
        positions = frame.surface.positions(points).copy()
        positions[(np.abs(positions - frame.low) > _FAR * (frame.high - frame.low)).any(axis=1)] = np.nan
        arrows = positions + _downhill(frame, positions)
    captions = [each.caption for each in played]
    return Reel(run, at, captions, np.column_stack([at + log, gaps]), fits, positions, arrows, coefficients, rows)


def _downhill(frame: surfaces.Frame, positions: Floats) -> Floats:
    """Against the gradient of the contours. Lengths go as its square root, so that they can be seen for longer."""
    size, height = frame.high - frame.low, frame.surface.objective
    slopes = np.column_stack([height(positions + move) - height(positions - move) for move in np.diag(1e-5 * size)])
    shares = -slopes / size / size  # the direction, in shares of the frame
    length = np.hypot(*shares.T)[:, None]
    reach = _ARROW * np.sqrt(length / (length[0] or np.nanmax(length))).clip(0, 1.5)
    outside = ((positions < frame.low) | (positions > frame.high)).any(axis=1, keepdims=True)
    arrows: Floats = np.nan_to_num(shares / length * reach * size * ~outside, posinf=0, neginf=0)
    return arrows


def gif(films: Sequence[Film]) -> tuple[bytes, list[Note]]:
    """It has no sliders, so it shows the first problem, and all the settings of a sweep at once."""
    film = films[0]
    reels = [each for each in film.reels if not each.run.minor or len(film.reels) <= _GIF_RUNS][:_GIF_RUNS]
    left_out = len(films) > 1 or len(reels) < len(film.reels)
    notes = [note("a GIF shows one problem and a few runs. For all of them, end the name in .html.")] * left_out
    keys: list[Mark] = [Curve("line", np.zeros(0), np.zeros(0), each.run.label, each.run.style) for each in reels]
    chart = Chart([[replace(view, marks=[*keys, *view.marks]) for view in film.views.values()]], shared_legend=True)
    frames = []
    for now in _timeline(reels):
        places = [int(reel.at.searchsorted(now, "right")) - 1 for reel in reels]
        captions = (f"{reel.run.name}: {reel.captions[place]}" for reel, place in zip(reels, places, strict=True))
        caption = "     ".join(captions) if len(reels) <= 3 else f"iteration {int(now):,}"
        moving = [
            [mark for reel, place in zip(reels, places, strict=True) for mark in _marks(film, view, reel, place)]
            for view in film.views
        ]
        frames.append((caption, moving))
    return image.animated(chart, frames), [*notes, *image.font_notes(chart)]


def _timeline(reels: Sequence[Reel]) -> Floats:
    """The first moments one by one, and then ever fewer."""
    every = np.unique(np.concatenate([reel.at for reel in reels]))
    spare = len(every) - _GIF_FRAMES
    if spare <= 0:
        return every
    shown: Floats = every[np.arange(_GIF_FRAMES) + (spare * np.linspace(0, 1, _GIF_FRAMES) ** 4).round().astype(int)]
    return shown


def _marks(film: Film, view: str, reel: Reel, place: int) -> Iterator[Mark]:
    style, backdrop = replace(reel.run.style, marker=None), film.stage.backdrop
    if view == "data" and backdrop and reel.fits.size:
        yield Curve("line" if backdrop.is_curve else "points", backdrop.fit_x, reel.fits[place], None, style)
        yield Curve("ring", backdrop.x[reel.rows[place]], backdrop.y[reel.rows[place]], None, style)
    elif view != "data":
        x, y = (reel.gaps if view == "gap" else reel.positions)[: place + 1].T
        yield Curve("line" if view == "gap" else "path", x, y, None, style)
        yield Curve("points", x[-1:], y[-1:], None, style)
        if view == "loss" and (np.abs(reel.arrows[place] - reel.positions[place]) > 0).any():
            x, y = np.array([reel.positions[place], reel.arrows[place]]).T
            yield Curve("arrow", x, y, None, Style("#111111"))
