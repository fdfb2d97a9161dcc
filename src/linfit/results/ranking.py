"""Rank solvers over several problems, and the settings of a sweep."""

import math
from collections.abc import Sequence
from statistics import geometric_mean
from typing import Any

from linfit.frozen import frozen
from linfit.results.race import RaceProblem, RaceRun, Run, Standing, in_finishing_order


def ranking(runs: Sequence[Run], problems: Sequence[RaceProblem]) -> list[Standing]:
    """By problems finished, then by the geometric mean of the time as a multiple of each winner's.

    A file that could not be read is not among the problems, and so counts against no solver.
    """
    began = [run for run in runs if isinstance(run, RaceRun)]
    winning = {run.problem: run.finish.seconds for run in reversed(in_finishing_order(began)) if run.finish}
    standings = []
    for solver in dict.fromkeys(run.solver for run in runs):
        own = [run for run in began if run.solver == solver]
        converged = [run for run in own if run.run.converged]
        ratios = {run.problem: run.finish.seconds / winning[run.problem] for run in own if run.finish}
        standing = Standing(
            solver,
            converged=len(converged),
            files=len(problems),
            wins=sum(problem.winner == solver for problem in problems),
            relative_time=geometric_mean(ratios.values()) if ratios else math.inf,
            seconds=math.fsum(run.run.seconds for run in converged),
            finished=len(ratios),
            ratios=ratios,
        )
        standings.append(standing)
    return sorted(standings, key=lambda each: (-each.finished, each.relative_time))


@frozen
class SweepGrid:
    """One solver's sweep over its first two options. A cell holds the best run over any further options."""

    solver: str
    values: dict[str, list[Any]]  # of one or two options: those of the rows, then those of the columns
    cells: list[list[RaceRun | None]]  # None where no setting could run
    best: RaceRun


def sweep_grids(runs: Sequence[Run]) -> list[SweepGrid]:
    """Of one problem's runs."""
    by_solver: dict[str, list[Run]] = {}
    for run in runs:
        if run.sweep is not None:
            by_solver.setdefault(run.sweep.solver, []).append(run)
    return [_grid(solver, own) for solver, own in by_solver.items() if in_finishing_order(own)]


def _grid(solver: str, runs: Sequence[Run]) -> SweepGrid:
    settings = [run.sweep.values for run in runs if run.sweep]
    keys = list(settings[0])[:2]
    values = {key: list(dict.fromkeys(setting[key] for setting in settings)) for key in keys}
    ordered = in_finishing_order(runs)
    best_at = {tuple(run.sweep.values[key] for key in keys): run for run in reversed(ordered) if run.sweep}
    columns = [(value,) for value in values[keys[1]]] if len(keys) > 1 else [()]
    cells = [[best_at.get((row, *column)) for column in columns] for row in values[keys[0]]]
    return SweepGrid(solver, values, cells, ordered[0])
