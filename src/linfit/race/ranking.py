"""Rank the runs on one problem, solvers over several problems, and the settings of a sweep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from linfit.race.race_result import RaceProblem, RaceRun, Run, SkippedRun, Standing
from linfit.solvers._solution import Status

_LEVEL = 1.25  # times the faster run's seconds: a machine's speed drifts by that much between runs

# Options that leave the cost of an iteration as it is, so that iterations rank their settings with no noise.
_SAME_COST = {"learning_rate", "momentum", "decay", "beta1", "beta2", "epsilon"}


def in_finishing_order(runs: Sequence[Run]) -> list[RaceRun]:
    """One problem's runs: by their cost to the finish, and then those that did not finish by their gap."""

    def place(run: RaceRun) -> tuple[float, ...]:
        if run.finish is not None:
            return 0, *run.finish.costs(run.ranked_by)
        return (2, 0.0) if is_lost(run) else (1, run.run.gap)

    return sorted((run for run in runs if isinstance(run, RaceRun)), key=place)


def is_lost(run: RaceRun) -> bool:
    return run.finish is None and (run.run.status is Status.DIVERGED or not run.run.gap >= 0)


def is_level(run: RaceRun, faster: RaceRun) -> bool:
    """Whether both finished, at the same count or in times that differ by less than their timings do."""
    if not (run.finish and run.timing and faster.finish and faster.timing):
        return False
    if run.ranked_by != "time":
        return run.cost == faster.cost
    first = faster.finish.seconds
    reach = max(min(faster.timing.upper_quartile, 2 * first), _LEVEL * first)
    return run.timing.lower_quartile <= first or run.finish.seconds <= reach


def ranking(runs: Sequence[Run], problems: Sequence[RaceProblem]) -> list[Standing]:
    """By the fewest problems left unfinished, then by the geometric mean of the cost as a multiple of each winner's.

    A problem counts against no solver if it could not be read or needs no solving, nor against one that cannot take it.
    """
    winners = {problem.name: problem.winner for problem in problems if not problem.starts_finished}
    began = [run for run in runs if isinstance(run, RaceRun) and run.problem in winners]
    winning = {run.problem: run.cost for run in began if run.finish and run.solver == winners[run.problem]}
    failures = [run.solver for run in runs if isinstance(run, SkippedRun) and run.failed and run.problem in winners]
    standings = []
    for solver in dict.fromkeys(run.solver for run in runs):
        own = [run for run in began if run.solver == solver]
        converged = [run for run in own if run.run.converged]
        ratios = {run.problem: run.cost / winning[run.problem] for run in own if run.finish}
        taken = len(own) + failures.count(solver)
        standing = Standing(
            solver,
            converged=len(converged),
            files=taken,
            skipped=len(winners) - taken,
            wins=list(winners.values()).count(solver),
            relative_time=geometric_mean(ratios.values()) if ratios else math.inf,
            seconds=math.fsum(run.run.seconds for run in converged),
            finished=len(ratios),
            ratios=ratios,
        )
        standings.append(standing)
    return sorted(
        standings, key=lambda each: (not each.finished, each.files - each.finished, each.relative_time, -each.wins)
    )


def contenders(runs: Sequence[Run]) -> list[RaceRun]:
    """One problem's runs in finishing order, with each sweep's best setting standing for all."""
    best = {grid.best.solver for grid in sweep_grids(runs)}
    return [run for run in in_finishing_order(runs) if run.sweep is None or run.solver in best]


@dataclass(frozen=True)
class SweepGrid:
    """One solver's sweep over its first two options. A cell holds the best run over any further options."""

    solver: str
    values: dict[str, list[Any]]  # of one or two options: those of the rows, then those of the columns
    cells: list[list[RaceRun | None]]  # None where no setting could run
    best: RaceRun
    level: list[RaceRun]  # the others that cannot be told from it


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
    finished = [(run.finish.iterations, run) for run in ordered if run.finish]
    if set(settings[0]) <= _SAME_COST and ordered[0].ranked_by == "time":
        finished = [(count, run) for count, run in finished if count == min(count for count, _ in finished)]
    else:
        finished = [(count, run) for count, run in finished if _ties(run, ordered[0])]
    best, *level = [run for _, run in sorted(finished, key=lambda each: (each[0], each[1].solver))] or ordered[:1]
    return SweepGrid(solver, values, cells, best, level)


def _ties(run: RaceRun, fastest: RaceRun) -> bool:
    """Settings that lead to the same run differ only by the noise of their timings."""
    same = run.run.iterations == fastest.run.iterations and math.isclose(
        run.objective, fastest.objective, rel_tol=1e-14
    )
    return is_level(run, fastest) or (same and math.isclose(run.run.gap, fastest.run.gap, rel_tol=1e-3))
