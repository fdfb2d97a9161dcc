"""Gather an entrant's timed runs into its result."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from statistics import median, median_low
from typing import Any

import numpy as np

from linfit.estimation.entrants import Entrant
from linfit.estimation.posing import Posed
from linfit.estimation.timing import TimedRun
from linfit.inference import advice
from linfit.inference.shrinkage import objective
from linfit.inference.working import coefficients_at
from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.options.racing import CompareOptions
from linfit.results.race import Finish, RaceRun, Repeats, SeedRun, Spread, Timing
from linfit.results.run import Decline, RunSummary
from linfit.solvers._solution import Status
from linfit.solvers._trace import MILESTONES

_NOT_OF_A_PROBLEM = ("solver", "sweep", "suite", "each", "scheduler")


@dataclass(frozen=True)
class Course:
    """A problem that is ready to be raced on."""

    name: str
    file: str
    posed: Posed
    minimum: Floats | None  # in the solvers' coordinates; None if the default solver did not converge


def typical(runs: Sequence[TimedRun]) -> TimedRun:
    """The seed with the median iterations; but if any failed, the median failure."""
    failed = [each for each in runs if not each.solution.converged]
    ordered = sorted(failed or runs, key=lambda each: each.solution.iterations)
    return ordered[(len(ordered) - 1) // 2]


def race_run(course: Course, entrant: Entrant, runs: Sequence[TimedRun]) -> RaceRun:
    problem = course.posed.problem
    terms = course.posed.terms
    solver = entrant.choice.solver
    shown = typical(runs)
    solution = shown.solution
    seeds = [_seed_run(problem, each) for each in runs]
    values = coefficients_at(terms, problem.coordinates, solution.w)
    error = math.nan
    if course.minimum is not None:
        error = float(np.abs(values - coefficients_at(terms, problem.coordinates, course.minimum)).max())
    summary = replace(
        RunSummary.of(problem, solver, solution),
        iterations=median_low(each.iterations for each in seeds),
        seconds=median(each.seconds for each in seeds),
        options=solver.resolved(problem),
    )
    finish = _median_finish(seeds)
    timings = [seconds for each in runs for seconds in each.timings]
    troubled = not solution.converged or solution.iterations > advice.SLOW_ITERATIONS
    last = solution.trace.points[-1]
    return RaceRun(
        file=course.file,
        solver=entrant.label,
        run=summary,
        sse=last.sse,
        log_likelihood=last.log_likelihood,
        loss=problem.total_loss(solution.w),
        coefficient_error=error,
        coefficients=dict(zip(terms.labels, values.tolist(), strict=True)),
        seconds_to_gap={name: solution.trace.reached.get(name) for name in MILESTONES},
        setup_seconds=sum(each.setup_seconds for each in runs),
        referee_seconds=sum(each.referee_seconds for each in runs),
        explanation=advice.explain(problem, terms.labels, entrant.choice, solution) if troubled else None,
        repeats=_repeats(seeds) if len(seeds) > 1 else None,
        problem=course.name,
        total_seconds=median(each.total_seconds for each in seeds),
        objective=objective(problem, solution.w),
        tolerance=solution.tolerance,
        seed=shown.seed,
        max_iter=solution.budget,
        finish=finish,
        set_up=shown.set_up,
        timing=Timing.of(timings) if finish else None,
        decline=Decline.of(solver, solution),
        sweep=entrant.setting,
    )


def settings_of(options: CompareOptions) -> dict[str, Any]:
    """The keywords that pose the same problem again."""
    names = [field.name for field in fields(options) if field.name not in _NOT_OF_A_PROBLEM]
    return {name: _plain(getattr(options, name)) for name in names if options.given(name)}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _seed_run(problem: Problem, run: TimedRun) -> SeedRun:
    solution = run.solution
    finish = None
    if run.timings and solution.finish is not None:
        seconds = sum(run.set_up.values()) + solution.finish.seconds
        finish = Finish(solution.finish.iterations, 1 + solution.finish.passes, seconds)
    return SeedRun(
        run.seed,
        solution.status,
        solution.iterations,
        1 + solution.passes,
        solution.seconds,
        run.total_seconds,
        solution.gap,
        objective(problem, solution.w),
        finish,
    )


def _median_finish(seeds: Sequence[SeedRun]) -> Finish | None:
    finishes = [each.finish for each in seeds if each.finish is not None]
    if len(finishes) < len(seeds):
        return None
    return Finish(
        median_low(each.iterations for each in finishes),
        median_low(each.passes for each in finishes),
        median(each.seconds for each in finishes),
    )


def _repeats(seeds: list[SeedRun]) -> Repeats:
    return Repeats(
        count=len(seeds),
        converged=sum(each.status is Status.CONVERGED for each in seeds),
        iterations=Spread.of([each.iterations for each in seeds]),
        seconds=Spread.of([each.seconds for each in seeds]),
        gap=Spread.of([each.gap for each in seeds]),
        seeds=seeds,
    )
