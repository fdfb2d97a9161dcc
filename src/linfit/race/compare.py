"""The `compare` workflow: race solvers on one reading of each problem's data."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from linfit import __version__
from linfit.design.design import ONLY_GROUP
from linfit.errors import DataError, LinfitError, Note, UsageError, listed, note, warning
from linfit.estimation import solver_choice, solving
from linfit.estimation.likelihood_fit import check_exists
from linfit.estimation.posing import Posed
from linfit.estimation.solver_choice import SolverChoice
from linfit.estimation.solving import hold_scale, minimum_of
from linfit.extras import install_command
from linfit.fitting.loading import Loaded, loaded, needs_of, pose, repenalised, roles_of
from linfit.inference import curvature
from linfit.inference.playback import Backdrop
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
    RaceRun,
    Run,
    SkippedRun,
    Strengths,
    race_run,
    settings_of,
    typical,
)
from linfit.race.ranking import contenders, ranking
from linfit.race.simulation import Simulation
from linfit.race.suite import Task, tasks_of
from linfit.race.timing import SharedCosts, TimedRun
from linfit.reading.source import Progress
from linfit.reading.threads import one_blas_thread
from linfit.solvers._driver import Stopping
from linfit.solvers._outside import BudgetedSolver
from linfit.solvers._solution import OUT_OF_TIME
from linfit.solvers._solver import Unsupported

_SECONDS = 3.0
_WORK = 3e9  # the arithmetic that takes the place of those seconds, where the order must not depend on the machine
_TIMED_AGAIN = 40  # runs that get the full allowance for repeated timings; more runs share as much

Entrants = Sequence[Entrant | Absentee]


@dataclass(frozen=True, eq=False)
class RaceOutcome:
    result: RaceResult
    histories: dict[tuple[str, str], History]  # by problem and solver
    surfaces: dict[str, Surface]  # of the problems that can be drawn
    backdrops: dict[str, Backdrop]  # of those that are to be animated


@dataclass(frozen=True, eq=False)
class _Raced:
    """One problem's part of the outcome. It has no problem if its data is at fault."""

    runs: list[Run]
    problem: RaceProblem | None = None
    histories: dict[tuple[str, str], History] = field(default_factory=dict)
    surface: Surface | None = None
    backdrop: Backdrop | None = None
    notes: list[Note] = field(default_factory=list)


class _Field(NamedTuple):
    """Who runs on every problem, the seconds for timing each run again, and what will be drawn."""

    entrants: Entrants
    allowance: float
    pictures: bool
    animated: bool


def compare(inputs: list[Any], options: CompareOptions) -> RaceOutcome:
    return race(tasks_of(inputs, options), options)


def race(
    tasks: Sequence[Task],
    options: CompareOptions,
    progress: Progress | None = None,
    pictures: bool = False,
    animated: bool = False,
) -> RaceOutcome:
    posed = [each for task in tasks for each in task.variants.values()]
    entrants = entrants_of(options, posed)
    notes = _flag_notes(posed, entrants)
    several = options.each or options.suite is not None or len(posed) > 1
    allowance = timing.REPEAT_SECONDS * min(_TIMED_AGAIN / (len(posed) * len(entrants)), 1) / options.repeat
    field = _Field(entrants, allowance, pictures or animated, animated)
    raced: list[_Raced] = []
    errors = []
    for task in tasks:
        try:
            found, remarks = _race_all(task, field, progress)
        except DataError as error:
            errors.append(error)
            found = [
                _Raced([_skipped(task.file, name, each, str(error)) for each in entrants]) for name in task.problems
            ]
            remarks = [warning(str(error))]
        except UsageError as error:
            raise UsageError(f"{task.name}: {error}") if options.suite else error from None
        raced += found
        notes += [
            each.about(task.name) if len(tasks) > 1 or options.each or options.suite else each for each in remarks
        ]
    if len(errors) == len(tasks):
        raise errors[0]
    runs = [run for each in raced for run in each.runs]
    problems = [each.problem for each in raced if each.problem]
    if options.rank != "time" and any(isinstance(run, RaceRun) and run.run.reason == OUT_OF_TIME for run in runs):
        notes.append(warning("--max-seconds ended some runs, so another machine may give another order."))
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
    backdrops = {each.problem.name: each.backdrop for each in raced if each.problem and each.backdrop}
    return RaceOutcome(result, histories, surfaces, backdrops)


def _flag_notes(problems: Sequence[CompareOptions], entrants: Entrants) -> list[Note]:
    """Of flags that have no effect on any problem, and of what would make the race unfair."""
    choices = _choices(entrants)
    first, *others = (solver_choice.check_flags(each, choices) for each in problems)
    notes = [each for each in first if all(each in other for other in others)]
    options = problems[0]
    if options.on == "rows" and all(map(_ignores_on, choices)):
        notes.append(note("--on had no effect: no solver here takes whole gradients."))
    squared = any(each.loss == "squared" for each in problems)
    if options.rank == "passes" and options.on != "rows" and squared and not all(map(_ignores_on, choices)):
        notes.append(note("under squared loss, whole gradients cost no pass. --on rows charges a pass for each."))
    if options.stop == "gap" and options.tol is not None and options.tol > options.finish_gap:
        notes.append(warning("--tol may stop runs before they reach the --finish gap. Make it no larger than that."))
    if options.rank == "time" and (slow := [each.name for each in choices if each.solver.interpreted]):
        notes.append(
            warning(
                f"the times of {listed(dict.fromkeys(slow))} are those of loops that are not compiled. "
                f'For a fair race, pass --rank passes, or add the "fast" extra: {install_command("fast")}'
            )
        )
    return notes


def _ignores_on(choice: SolverChoice) -> bool:
    return choice.solver.direct or choice.solver.reads_rows


@one_blas_thread()  # or a busy machine would stall whichever runs happen to use more
def _race_all(task: Task, field: _Field, progress: Progress | None) -> tuple[list[_Raced], list[Note]]:
    """Every problem of one data set, from one summary."""
    options = max(task.variants.values(), key=lambda each: each.shrunk)
    keeps_rows = options.on == "rows" or any(each.needs_rows(options) for each in _choices(field.entrants))
    inputs = [each.in_memory() if isinstance(each, Simulation) else each for each in task.inputs]
    began = perf_counter()
    with loaded(inputs, options, roles_of(options), needs_of(options, keeps_rows, revisited=True), progress) as data:
        reading_seconds = (perf_counter() - began) / len(task.variants)
        race_on = partial(_race, task.file, field, timing.summary_seconds(data.dataset), reading_seconds)
        raced = []
        for name, variant in task.problems.items():
            with repenalised(data, variant) if len(task.variants) > 1 else nullcontext(data) as own:
                raced.append(race_on(name, own, variant))
    return raced, list(dict.fromkeys([*data.dataset.notes, *(note for each in raced for note in each.notes)]))


def _choices(entrants: Entrants) -> list[SolverChoice]:
    return [each.choice for each in entrants if isinstance(each, Entrant)]


def _race(
    file: str,
    field: _Field,
    summary_seconds: float,
    reading_seconds: float,
    name: str,
    data: Loaded,
    options: CompareOptions,
) -> _Raced:
    problems = pose(data, options, _choices(field.entrants), on_rows=options.on == "rows")
    posed = problems.posed[ONLY_GROUP]
    shared = SharedCosts(summary_seconds, problems.rows_seconds)
    hold_scale(posed)
    course = Course(name, file, posed, minimum_of(posed), options.rank)
    if has_likelihood(posed.problem):
        check_exists(posed.terms, posed.problem)
    runs: list[Run] = []
    histories = {}
    for entrant in field.entrants:
        found = _timed(posed, entrant, options, shared, field.allowance, data.dataset.source.progress)
        if isinstance(entrant, Absentee) or not isinstance(found, list):
            failed = isinstance(found, LinfitError) or None
            runs.append(replace(_skipped(file, name, entrant, str(found)), failed=failed))
            continue
        runs.append(race_run(course, entrant, found))
        trace = typical(found).solution.trace
        histories[name, entrant.label] = History(trace, posed.terms, posed.problem.coordinates, entrant.choice)
    surface = None
    if field.pictures and course.minimum is not None:
        surface = Surface.under_paths(posed.problem, posed.terms, course.minimum)
    backdrop = Backdrop.of(data.dataset, ONLY_GROUP, posed, course.minimum) if field.animated else None
    start_gap = min((each.trace.points[0].gap for each in histories.values() if each.trace.points), default=math.inf)
    problem = _described(course, options, runs, start_gap, reading_seconds + problems.rows_seconds)
    notes = [*problems.notes, *posed.terms.notes(), *posed.tuning.notes]
    if posed.instrumentation is not None:
        notes.append(note("the solvers race on the second stage, so the SSE is that stage's and not the model's."))
    return _Raced(runs, problem, histories, surface, backdrop, notes)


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
    solver = entrant.choice.solver
    stopping = _stopping(options)
    runs: list[TimedRun] = []
    for seed in range(options.seed, options.seed + options.repeat):
        start = solving.starting_point(posed.terms, posed.problem, options.init, seed)
        run = partial(solving.run, choice=entrant.choice, start=start, seed=seed, progress=progress)
        try:
            warming = perf_counter()
            if not runs and math.isnan(timing.warm_up(posed.problem, run).passes) and options.rank == "passes":
                return f"{entrant.choice.name} does not tell how often it reads the rows; use another --rank"
            warming = perf_counter() - warming
            with nullcontext() if solver.stepped else threadpool_limits(1):  # of the libraries that it has loaded
                first = run(posed.problem, stopping=stopping)
                if isinstance(solver, BudgetedSolver):
                    again = partial(timing.last_run_again, posed.problem, solver, first, start, seed)
                else:
                    again = partial(timing.whole_run_again, posed.problem, partial(run, stopping=stopping))
                timed = timing.timed_run(first, again, seed, partial(shared.charged_to, solver), allowance)
            runs.append(replace(timed, setup_seconds=warming + timed.setup_seconds))
        except Unsupported as error:
            return str(error)
        except UsageError:
            raise
        except LinfitError as error:
            return error
    return runs


def _stopping(options: CompareOptions) -> Stopping:
    stopping = replace(solving.stopping_of(options), finish_gap=options.finish_gap)
    if options.max_seconds or options.rank == "time":
        return replace(stopping, max_seconds=options.max_seconds or _SECONDS)
    return replace(stopping, work=_WORK)


def _skipped(file: str, problem: str, entrant: Entrant | Absentee, reason: str) -> SkippedRun:
    return SkippedRun(file=file, solver=entrant.label, reason=reason, problem=problem, sweep=entrant.setting)


def _described(
    course: Course, options: CompareOptions, runs: Sequence[Run], start_gap: float, reading_seconds: float
) -> RaceProblem:
    posed = course.posed
    terms = posed.terms
    return RaceProblem(
        file=course.file,
        target=terms.data.design.response.name,
        rows=terms.data.rows,
        dropped=terms.dropped,
        loss=options.loss,
        penalty=Strengths(posed.group.penalty.ridge, posed.group.penalty.lasso),
        textbook=options.textbook,
        curvature=curvature.describe(terms, posed.scaled),
        reading_seconds=reading_seconds,
        name=course.name,
        finish_gap=options.finish_gap,
        start_gap=start_gap,
        winner=next((run.solver for run in contenders(runs) if run.finish and start_gap > options.finish_gap), None),
        rank=course.rank,
        condition_number=posed.scaled.spectrum.condition,
        on="rows" if posed.problem.on_rows else "summary",
        settings=settings_of(options),
    )
