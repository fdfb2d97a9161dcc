"""The pictures of a race."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from linfit.errors import Note, note
from linfit.race.compare import RaceOutcome
from linfit.race.race_report import sweep_cell
from linfit.race.race_result import RaceProblem, RaceRun, Standing
from linfit.race.ranking import SweepGrid, in_finishing_order, is_lost, sweep_grids
from linfit.report.document import Figures
from linfit.report.plots import run_panels as gaps
from linfit.report.plots import surfaces
from linfit.report.plots.chart import Axis, Cells, Chart, Curve, Drawing, Mark, NotDrawable, Panel, Selection, Style
from linfit.report.plots.run_panels import DrawnRun, style_of

_MOST_PROBLEMS = 6

_LEGIBLE = 4  # runs in a terminal
_MOST_SETTINGS = 8  # of a sweep that are all drawn


def chart_of(outcome: RaceOutcome, asked: Sequence[str]) -> tuple[Chart, list[Note]]:
    result = outcome.result
    selection = Selection(asked)
    styles = _styles(outcome)
    selection.add({"profile": partial(_profile, result.ranking, styles)}, ["profile"])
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
            "sweep": partial(_heat_maps, grids),
        }
        usual = ["sweep", "passes" if problem.on == "rows" else "iterations", "time", "paths"]
        selection.add(drawings, usual, problem.name if result.ranking else "")
    chart, notes = selection.chart(shared_legend=True)
    if len(result.problems) > _MOST_PROBLEMS and list(asked) != ["profile"]:
        notes.append(note(f"only the first {_MOST_PROBLEMS} problems have pictures of their own."))
    return chart, notes


def _styles(outcome: RaceOutcome) -> dict[str, Style]:
    names = {label: history.choice.name for (_, label), history in outcome.histories.items()}
    seen: Counter[str] = Counter()
    styles = {}
    for label, name in names.items():
        styles[label] = style_of(name, seen[name])
        seen[name] += 1
    return styles


def _drawn(
    outcome: RaceOutcome, problem: RaceProblem, grids: Sequence[SweepGrid], styles: dict[str, Style]
) -> list[DrawnRun]:
    """In finishing order. Of a large sweep, only each solver's best setting."""
    order = in_finishing_order(outcome.result.runs_on(problem))
    if sum(run.sweep is not None for run in order) > _MOST_SETTINGS:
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
    """Coloured by the time to the finish; or if no setting finished, by the gap that was left."""

    def measure(run: RaceRun | None) -> float:
        if run is None or is_lost(run):
            return math.nan
        if grid.best.finish is None:
            return run.run.gap
        return run.finish.seconds if run.finish else math.nan

    values = np.array([[measure(run) for run in row] for row in grid.cells])
    texts = [[sweep_cell(run, Figures(6)) for run in row] for row in grid.cells]
    best = next((i, j) for i, row in enumerate(grid.cells) for j, run in enumerate(row) if run is grid.best)
    cells = Cells(values, texts, "seconds to the finish" if grid.best.finish else "last gap", best)
    down, *across = (Axis(key, names=list(map(str, each))) for key, each in grid.values.items())
    return Panel(f"Sweep of {grid.solver}", across[0] if across else Axis("", names=[""]), down, [cells])


def _profile(ranking: Sequence[Standing] | None, styles: dict[str, Style]) -> list[Panel]:
    """Dolan and Moré's performance profile."""
    if ranking is None:
        raise NotDrawable("--suite or --each")
    widest = 1.5 * max((ratio for each in ranking for ratio in each.ratios.values()), default=1.0)
    marks: list[Mark] = []
    for place, standing in enumerate(each for each in ranking[: 3 * _MOST_SETTINGS] if each.solver in styles):
        x = np.array([1.0, *sorted(standing.ratios.values()), widest])
        y = np.array([standing.share_within(factor) for factor in x])
        marks.append(Curve("steps", x, y, standing.solver, styles[standing.solver], minor=place >= _LEGIBLE))
    x_axis = Axis("time, as a multiple of the winner's", widest > 3, (1, widest))
    return [Panel("Performance profile", x_axis, Axis("share of problems finished", limits=(-0.03, 1.03)), marks)]
