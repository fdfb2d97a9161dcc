"""The pictures of a race."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np

from linfit.errors import Note, note
from linfit.numerics.linalg import Floats
from linfit.options.objective import PENALTIES
from linfit.race.compare import RaceOutcome
from linfit.race.race_report import cost_unit, sweep_cell
from linfit.race.race_result import RaceProblem, RaceResult, RaceRun
from linfit.race.ranking import SweepGrid, in_finishing_order, is_lost, sweep_grids
from linfit.report.document import Figures
from linfit.report.plots import run_panels as gaps
from linfit.report.plots import surfaces
from linfit.report.plots.animation import Stage
from linfit.report.plots.chart import (
    GREY,
    Axis,
    Cells,
    Chart,
    Curve,
    Drawing,
    Mark,
    NotDrawable,
    Panel,
    Selection,
    Style,
)
from linfit.report.plots.run_panels import DrawnRun, style_of

_MOST_PROBLEMS = 6

_LEGIBLE = 4  # runs in a terminal
_MOST_SETTINGS = 8  # of a sweep that are all drawn


def chart_of(outcome: RaceOutcome, asked: Sequence[str]) -> tuple[Chart, list[Note]]:
    result = outcome.result
    selection = Selection(asked)
    styles = _styles(outcome)
    overall: dict[str, Drawing] = {
        "profile": partial(_profile, result, styles),
        "condition": partial(_by_condition, result, styles),
        "penalty": partial(_by_penalty, result, styles),
    }
    selection.add(overall, list(overall))
    for problem in result.problems[:_MOST_PROBLEMS]:
        grids = sweep_grids([run for run in result.runs if run.problem == problem.name])
        runs = _drawn(outcome, problem, grids, styles)
        if not runs:
            continue
        drawings: dict[str, Drawing] = {
            "iterations": partial(gaps.by_iteration, runs, problem.finish_gap),
            "passes": partial(gaps.by_pass, runs, problem.finish_gap),
            "time": partial(gaps.by_time, runs, problem.finish_gap),
            "paths": partial(surfaces.paths, outcome.surfaces.get(problem.name), runs),
            "surface": partial(surfaces.relief, outcome.surfaces.get(problem.name), runs),
            "sweep": partial(_heat_maps, grids),
        }
        usual = ["sweep", "passes" if problem.on == "rows" else "iterations", "time", "paths"]
        selection.add(drawings, usual, problem.name if result.ranking else "")
    chart, notes = selection.chart(shared_legend=True)
    if len(result.problems) > _MOST_PROBLEMS and not (asked and set(asked) <= set(overall)):
        notes.append(note(f"only the first {_MOST_PROBLEMS} problems have pictures of their own."))
    return chart, notes


def stages_of(outcome: RaceOutcome, swept: Collection[str]) -> list[Stage]:
    """For an animation: one for each problem, with every run in the order asked. `swept` names options."""
    result, styles = outcome.result, _styles(outcome)
    stages = []
    for problem in result.problems:
        penalties = {name: str(problem.settings[name]) for name in PENALTIES if name in swept}
        words = "".join(f", {name}={value}" for name, value in penalties.items())
        setting = {"problem": problem.name.removesuffix(words)} | penalties
        runs = {run.name: run for run in _drawn(outcome, problem, [], styles)}
        asked = [runs[run.solver] for run in result.runs_on(problem) if run.solver in runs]
        if asked:
            drawn = outcome.backdrops.get(problem.name), outcome.surfaces.get(problem.name)
            stages.append(Stage(setting, *drawn, asked, problem.finish_gap))
    if len({stage.setting["problem"] for stage in stages}) > 1:
        return stages
    return [replace(each, setting={k: v for k, v in each.setting.items() if k != "problem"}) for each in stages]


def _styles(outcome: RaceOutcome) -> dict[str, Style]:
    """In the order asked, whichever problems each solver could take."""
    names = {label: history.choice.name for (_, label), history in outcome.histories.items()}
    seen: Counter[str] = Counter()
    styles: dict[str, Style] = {}
    for label in dict.fromkeys(run.solver for run in outcome.result.runs if run.solver in names):
        styles[label] = style_of(names[label], seen[names[label]], [each.colour for each in styles.values()])
        seen[names[label]] += 1
    return styles


def _drawn(
    outcome: RaceOutcome, problem: RaceProblem, grids: Sequence[SweepGrid], styles: dict[str, Style]
) -> list[DrawnRun]:
    """In finishing order. Given the grids of a large sweep, only each solver's best setting."""
    order = in_finishing_order(outcome.result.runs_on(problem))
    if grids and sum(run.sweep is not None for run in order) > _MOST_SETTINGS:
        best = {grid.best.solver for grid in grids}
        order = [run for run in order if run.sweep is None or run.solver in best]
    legible = _legible(order)
    return [
        DrawnRun(
            run.solver,
            run.run,
            outcome.histories[problem.name, run.solver],
            styles[run.solver],
            sum(run.set_up.values()),
            minor=run.solver not in legible,
            swept=run.sweep.solver if run.sweep else None,
            setting=run.sweep.values if run.sweep else {},
        )
        for run in order
    ]


def _legible(order: Sequence[RaceRun]) -> set[str]:
    """A few runs from all over the field, of those that have a curve to show."""
    if len(order) > _LEGIBLE:
        order = [run for run in order if run.run.iterations > 2] or order
    places = np.linspace(0, len(order) - 1, min(_LEGIBLE, len(order))).round().astype(int)
    return {order[place].solver for place in places}


def _heat_maps(grids: Sequence[SweepGrid]) -> list[Panel]:
    if not grids:
        raise NotDrawable("--sweep")
    return [_heat_map(grid) for grid in grids]


def _heat_map(grid: SweepGrid) -> Panel:
    """Coloured by the cost to the finish; or if no setting finished, by the gap that was left."""

    def measure(run: RaceRun | None) -> float:
        if run is None or is_lost(run):
            return math.nan
        if grid.best.finish is None:
            return run.run.gap
        return run.cost if run.finish else math.nan

    values = np.array([[measure(run) for run in row] for row in grid.cells])
    texts = [[sweep_cell(run, Figures(6)) for run in row] for row in grid.cells]
    best = next((i, j) for i, row in enumerate(grid.cells) for j, run in enumerate(row) if run is grid.best)
    cells = Cells(
        values, texts, f"{cost_unit(grid.best.ranked_by)} to the finish" if grid.best.finish else "last gap", best
    )
    down, *across = (Axis(key, names=list(map(str, each))) for key, each in grid.values.items())
    return Panel(f"Sweep of {grid.solver}", across[0] if across else Axis("", names=[""]), down, [cells])


def _profile(result: RaceResult, styles: dict[str, Style]) -> list[Panel]:
    """Dolan and Moré's performance profile."""
    ranking = result.ranking
    if ranking is None:
        raise NotDrawable("several problems, as from --suite or --each")
    widest = 1.5 * max((ratio for each in ranking for ratio in each.ratios.values()), default=1.0)
    marks: list[Mark] = []
    for place, standing in enumerate(each for each in ranking[: 3 * _MOST_SETTINGS] if each.solver in styles):
        x = np.array([1.0, *sorted(standing.ratios.values()), widest])
        y = np.array([standing.share_within(factor) for factor in x])
        marks.append(Curve("steps", x, y, standing.solver, styles[standing.solver], minor=place >= _LEGIBLE))
    x_axis = Axis(f"{result.problems[0].rank}, as a multiple of the winner's", widest > 3, (1, widest))
    return [Panel("Performance profile", x_axis, Axis("share of problems finished", limits=(-0.03, 1.03)), marks)]


def _by_condition(result: RaceResult, styles: dict[str, Style]) -> list[Panel]:
    """A panel for each kind of objective, since costs on different ones lie on no one line."""
    kinds: dict[str, list[RaceProblem]] = {}
    for problem in result.problems:
        if problem.condition_number < math.inf:
            penalties = [name for name in PENALTIES if getattr(problem.penalty, name)]
            kinds.setdefault(", ".join([problem.loss, *penalties]), []).append(problem)
    panels = []
    for kind, problems in kinds.items():
        conditions = np.array([each.condition_number for each in problems])
        if len({each.file for each in problems}) > 1 and conditions.max() >= 2 * conditions.min():
            panel = _with_slopes(result, problems, conditions, styles)
            panels.append(replace(panel, title=f"{kind}: {panel.title}") if len(kinds) > 1 else panel)
    if not panels:
        raise NotDrawable("data sets of different condition numbers, under one loss and kind of penalty")
    return panels


def _with_slopes(
    result: RaceResult, problems: Sequence[RaceProblem], conditions: Floats, styles: dict[str, Style]
) -> Panel:
    """On log axes a cost that grows as κ has the slope 1, and one that grows as √κ half of that."""
    panel = _costs(result, problems, conditions, "condition number κ", styles)
    ends = np.array([conditions.min(), conditions.max()])
    first = [mark.y[0] for mark in panel.marks if isinstance(mark, Curve) and mark.x[0] == ends[0]] or [1.0]
    for dashes, (label, power, start) in enumerate(
        [("slope of κ", 1, 2 * max(first)), ("slope of √κ", 0.5, min(first) / 2)]
    ):
        panel.marks.append(Curve("theory", ends, start * (ends / ends[0]) ** power, label, Style(GREY, dashes=dashes)))
    return panel


def _by_penalty(result: RaceResult, styles: dict[str, Style]) -> list[Panel]:
    """A panel for each penalty that varies on one data set while the other stays."""
    series: dict[tuple[str, str, float], list[RaceProblem]] = {}
    for problem in result.problems:
        for name, other in permutations(PENALTIES):
            if getattr(problem.penalty, name):
                series.setdefault((problem.file, name, getattr(problem.penalty, other)), []).append(problem)
    panels = []
    for (file, name, fixed), problems in series.items():
        strengths = np.array([getattr(each.penalty, name) for each in problems])
        if len(set(strengths)) > 1:
            panel = _costs(result, problems, strengths, name, styles)
            beside = f", {({*PENALTIES} - {name}).pop()} {fixed:g}" if fixed else ""
            panels.append(replace(panel, title=f"{file}{beside}: {panel.title}"))
    if not panels:
        raise NotDrawable("a --sweep of lasso or ridge")
    return panels[:_MOST_PROBLEMS]


def _costs(
    result: RaceResult, problems: Sequence[RaceProblem], places: Floats, label: str, styles: dict[str, Style]
) -> Panel:
    """Each solver's cost on the problems that it finished."""
    points: dict[str, list[tuple[float, float]]] = {}
    for place, problem in sorted(zip(places.tolist(), problems, strict=True), key=lambda each: each[0]):
        for run in in_finishing_order(result.runs_on(problem)):
            if run.finish and not problem.starts_finished:
                points.setdefault(run.solver, []).append((place, run.cost))
    marks: list[Mark] = [
        Curve("series", np.array(own)[:, 0], np.array(own)[:, 1], solver, styles[solver], minor=number >= _LEGIBLE)
        for number, (solver, own) in enumerate(points.items())
    ]
    unit = cost_unit(problems[0].rank)
    return Panel(f"{unit.capitalize()} by {label}", Axis(label, True), Axis(f"{unit} to the finish", True), marks)
