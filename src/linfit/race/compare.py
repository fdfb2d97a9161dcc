"""The `compare` workflow: race solvers on one reading of each problem's data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter
from typing import Any

from linfit import __version__
from linfit.design.design import ONLY_GROUP
from linfit.errors import DataError, LinfitError, Note, UsageError, note, warning
from linfit.estimation import solver_choice, solving
from linfit.estimation.likelihood_fit import check_exists
from linfit.estimation.posing import Posed
from linfit.estimation.solving import hold_scale, minimum_of
from linfit.fitting.loading import loaded, needs_of, pose, roles_of
from linfit.inference import curvature
from linfit.inference.runs import History
from linfit.inference.surface import Surface
from linfit.objectives.problem import has_likelihood
from linfit.options.racing import CompareOptions
from linfit.race import timing
from linfit.race.entrants import Absentee, Entrant, entrants_of
from linfit.race.race_result import (
    Course,
    RaceProblem,
    RaceResult,
    Run,
    SkippedRun,
    Strengths,
    race_run,
    settings_of,
    typical,
)
from linfit.race.ranking import contenders, ranking
from linfit.race.suite import Task, tasks_of
from linfit.race.timing import SharedCosts, TimedRun
from linfit.reading.source import Progress

_TIMED_AGAIN = 40  # runs that get the full allowance for repeated timings; more runs share as much

Entrants = Sequence[Entrant | Absentee]


@dataclass(frozen=True, eq=False)
class RaceOutcome:
    result: RaceResult
    histories: dict[tuple[str, str], History]  # by problem and solver
    surfaces: dict[str, Surface]  # of the problems that can be drawn


@dataclass(frozen=True, eq=False)
class _Raced:
    """One problem's part of the outcome. It has no problem if its data is at fault."""

    runs: list[Run]
    notes: list[Note]
    problem: RaceProblem | None = None
    histories: dict[tuple[str, str], History] = field(default_factory=dict)
    surface: Surface | None = None


def compare(inputs: list[Any], options: CompareOptions) -> RaceOutcome:
    return race(tasks_of(inputs, options), options)


def race(
    tasks: Sequence[Task], options: CompareOptions, progress: Progress | None = None, pictures: bool = False
) -> RaceOutcome:
    entrants = entrants_of(options, [task.options for task in tasks])
    notes = _flag_notes(tasks, entrants)
    several = options.each or options.suite is not None
    allowance = timing.REPEAT_SECONDS * min(_TIMED_AGAIN / (len(tasks) * len(entrants)), 1) / options.repeat
    raced = []
    errors = []
    for task in tasks:
        try:
            raced.append(_race(task, entrants, allowance, progress, pictures))
        except DataError as error:
            errors.append(error)
            raced.append(_Raced([_skipped(task, each, str(error)) for each in entrants], [warning(str(error))]))
        except UsageError as error:
            raise UsageError(f"{task.name}: {error}") if options.suite else error from None
        notes += [each.about(task.name) if several else each for each in raced[-1].notes]
    if len(errors) == len(tasks):
        raise errors[0]
    runs = [run for each in raced for run in each.runs]
    problems = [each.problem for each in raced if each.problem]
    result = RaceResult(
        runs=runs,
        problems=problems,
        notes=notes,
        repeat=options.repeat,
        ranking=ranking(runs, problems) if several else None,
        version=__version__,
    )
    histories = {key: history for each in raced for key, history in each.histories.items()}
    surfaces = {each.problem.name: each.surface for each in raced if each.problem and each.surface}
    return RaceOutcome(result, histories, surfaces)


def _flag_notes(tasks: Sequence[Task], entrants: Entrants) -> list[Note]:
    """Of the flags that have no effect on any problem."""
    choices = [each.choice for each in entrants if isinstance(each, Entrant)]
    first, *others = (solver_choice.check_flags(task.options, choices) for task in tasks)
    notes = [each for each in first if all(each in other for other in others)]
    options = tasks[0].options
    if options.on == "rows" and all(each.solver.direct or each.solver.stochastic for each in choices):
        notes.append(note("--on had no effect: no solver here takes whole gradients."))
    if options.stop == "gap" and options.tol is not None and options.tol > options.finish_gap:
        notes.append(warning("--tol may stop runs before they reach the --finish gap. Make it no larger than that."))
    return notes


def _race(task: Task, entrants: Entrants, allowance: float, progress: Progress | None, pictures: bool) -> _Raced:
    options = task.options
    choices = [each.choice for each in entrants if isinstance(each, Entrant)]
    keeps_rows = options.on == "rows" or any(each.needs_rows(options) for each in choices)
    began = perf_counter()
    with loaded(
        task.inputs, options, roles_of(options), needs_of(options, keeps_rows, revisited=True), progress
    ) as data:
        reading_seconds = perf_counter() - began
        summary_seconds = timing.summary_seconds(data.dataset)
        problems = pose(data, options, choices, on_rows=options.on == "rows")
        posed = problems.posed[ONLY_GROUP]
        shared = SharedCosts(summary_seconds, problems.rows_seconds)
        hold_scale(posed)
        course = Course(task.name, task.file, posed, minimum_of(posed))
        if has_likelihood(posed.problem):
            check_exists(posed.terms, posed.problem)
        runs: list[Run] = []
        histories = {}
        for entrant in entrants:
            found = _timed(posed, entrant, options, shared, allowance, data.dataset.source.progress)
            if isinstance(entrant, Absentee) or not isinstance(found, list):
                failed = isinstance(found, LinfitError) or None
                runs.append(replace(_skipped(task, entrant, str(found)), failed=failed))
                continue
            runs.append(race_run(course, entrant, found))
            trace = typical(found).solution.trace
            histories[task.name, entrant.label] = History(trace, posed.terms, posed.problem.coordinates, entrant.choice)
        surface = None
        if pictures and course.minimum is not None and Surface.suits(posed.problem):
            surface = Surface.of(posed.problem, posed.terms.labels, course.minimum)
        start_gap = min(
            (each.trace.points[0].gap for each in histories.values() if each.trace.points), default=math.inf
        )
        problem = _described(task, posed, runs, start_gap, reading_seconds + problems.rows_seconds)
    notes = [*data.dataset.notes, *problems.notes, *posed.terms.notes(), *posed.tuning.notes]
    if posed.instrumentation is not None:
        notes.append(note("the solvers race on the second stage, so the SSE is that stage's and not the model's."))
    return _Raced(runs, notes, problem, histories, surface)


def _timed(
    posed: Posed,
    entrant: Entrant | Absentee,
    options: CompareOptions,
    shared: SharedCosts,
    allowance: float,
    progress: Progress,
) -> list[TimedRun] | str | LinfitError:
    """A run for each seed, or why it cannot begin, or how it failed."""
    if isinstance(entrant, Absentee):
        return entrant.reason
    if objection := entrant.choice.objection(posed.problem.needs):
        return objection
    stopping = replace(solving.stopping_of(options, options.max_seconds), finish_gap=options.finish_gap)
    runs: list[TimedRun] = []
    for seed in range(options.seed, options.seed + options.repeat):
        start = solving.starting_point(posed.terms, posed.problem, options.init, seed)
        run = partial(solving.run, choice=entrant.choice, start=start, seed=seed, progress=progress)
        try:
            warming = 0.0 if runs else timing.warm_up(posed.problem, run)
            timed = timing.timed_run(posed.problem, partial(run, stopping=stopping), seed, shared, allowance)
            runs.append(replace(timed, setup_seconds=warming + timed.setup_seconds))
        except UsageError:
            raise
        except LinfitError as error:
            return error
    return runs


def _skipped(task: Task, entrant: Entrant | Absentee, reason: str) -> SkippedRun:
    return SkippedRun(file=task.file, solver=entrant.label, reason=reason, problem=task.name, sweep=entrant.setting)


def _described(task: Task, posed: Posed, runs: Sequence[Run], start_gap: float, reading_seconds: float) -> RaceProblem:
    options = task.options
    terms = posed.terms
    return RaceProblem(
        file=task.file,
        target=terms.data.design.response.name,
        rows=terms.data.rows,
        dropped=terms.dropped,
        loss=options.loss,
        penalty=Strengths(posed.group.penalty.ridge, posed.group.penalty.lasso),
        textbook=options.textbook,
        curvature=curvature.describe(terms, posed.scaled),
        reading_seconds=reading_seconds,
        name=task.name,
        finish_gap=options.finish_gap,
        start_gap=start_gap,
        winner=next((run.solver for run in contenders(runs) if run.finish and start_gap > options.finish_gap), None),
        on="rows" if posed.problem.on_rows else "summary",
        settings=settings_of(options),
    )
