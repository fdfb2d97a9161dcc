"""The result of `compare`, from which every report and file is written."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from statistics import median, median_low
from typing import Any, TypeAlias

import numpy as np

from linfit.errors import Note
from linfit.estimation.posing import Posed
from linfit.inference import advice
from linfit.inference.curvature import Curvature
from linfit.inference.runs import Decline, RunSummary, coefficients_at
from linfit.inference.shrinkage import objective
from linfit.numerics.linalg import Floats
from linfit.objectives.build import loss_named
from linfit.objectives.losses import Loss
from linfit.objectives.problem import Problem
from linfit.options.racing import CompareOptions, Rank
from linfit.race.entrants import Entrant, Setting
from linfit.race.timing import TimedRun
from linfit.solvers._solution import MILESTONES, Status
from linfit.summary.extents import RowCounts

_NOT_OF_A_PROBLEM = ("solver", "sweep", "suite", "each", "scheduler")


@dataclass(frozen=True)
class Finish:
    """What a run had spent when it came within the finish line to stay. Passes and seconds include its set-up."""

    iterations: int
    passes: float
    seconds: float

    def costs(self, rank: Rank) -> tuple[float, ...]:
        """The one that ranks it, and one that breaks ties in the same way on every machine."""
        passes = math.inf if math.isnan(self.passes) else self.passes
        return {"time": (self.seconds,), "passes": (passes, self.iterations), "iterations": (self.iterations, passes)}[
            rank
        ]


@dataclass(frozen=True)
class Spread:
    min: float
    median: float
    max: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        return cls(min(values), median(values), max(values))


@dataclass(frozen=True)
class Timing:
    """How often a run was timed, over all its seeds, and how its seconds to the finish varied."""

    count: int
    seconds: Spread = field(metadata={"inline": True})
    lower_quartile: float
    upper_quartile: float

    @classmethod
    def of(cls, timings: Sequence[float]) -> "Timing":
        lower, upper = np.quantile(timings, [0.25, 0.75]).tolist()
        return cls(len(timings), Spread.of(timings), lower, upper)


@dataclass(frozen=True)
class SeedRun:
    seed: int
    status: Status
    iterations: int
    passes: float
    seconds: float
    total_seconds: float
    gap: float
    objective: float
    finish: Finish | None


@dataclass(frozen=True)
class Repeats:
    """A run on successive seeds."""

    count: int
    converged: int
    iterations: Spread
    seconds: Spread
    gap: Spread
    seeds: list[SeedRun]


@dataclass(frozen=True, kw_only=True)
class RaceRun:
    """One solver on one problem. Over several seeds, costs are medians, and the rest is the median run's."""

    file: str
    solver: str
    run: RunSummary = field(metadata={"inline": True})
    sse: float
    log_likelihood: float
    loss: float
    coefficient_error: float
    coefficients: dict[str, float]
    seconds_to_gap: dict[str, float | None]  # of its steps alone
    setup_seconds: float  # of compiling, which is charged to nobody
    referee_seconds: float
    explanation: str | None
    repeats: Repeats | None = None
    problem: str
    total_seconds: float
    objective: float
    tolerance: float
    seed: int
    max_iter: int
    finish: Finish | None  # None unless every seed finished
    set_up: dict[str, float]  # the seconds of each part, which `total_seconds` and `finish` include
    timing: Timing | None
    ranked_by: Rank
    decline: Decline | None = field(default=None, metadata={"inline": True})
    sweep: Setting | None = None

    @property
    def cost(self) -> float:
        """What ranks it."""
        return self.finish.costs(self.ranked_by)[0] if self.finish else math.inf


@dataclass(frozen=True, kw_only=True)
class SkippedRun:
    """A run that never began. Its figures are NaN, so that every run has the main keys."""

    file: str
    solver: str
    status: Status = Status.SKIPPED
    reason: str
    iterations: float = float("nan")
    passes: float = float("nan")
    seconds: float = float("nan")
    sse: float = float("nan")
    log_likelihood: float = float("nan")
    loss: float = float("nan")
    gap: float = float("nan")
    coefficient_error: float = float("nan")
    coefficients: dict[str, float] = field(default_factory=dict)
    problem: str
    total_seconds: float = float("nan")
    objective: float = float("nan")
    finish: None = field(default_factory=lambda: None)  # with no plain default, it is written as null
    sweep: Setting | None = None
    failed: bool | None = None  # whether it raised an error, and so counts as a run that did not finish


Run: TypeAlias = RaceRun | SkippedRun


@dataclass(frozen=True)
class Strengths:
    ridge: float
    lasso: float


@dataclass(frozen=True, kw_only=True)
class RaceProblem:
    """One data set with its model. Its `name` is the one that a suite gives it, or else its file's."""

    file: str
    target: str
    rows: RowCounts
    dropped: list[str]
    loss: str
    penalty: Strengths
    textbook: bool
    curvature: Curvature
    reading_seconds: float
    name: str
    finish_gap: float
    start_gap: float
    winner: str | None  # None if no run finished, or if they began within the finish line
    rank: Rank
    condition_number: float  # of least squares on the scaled columns, with any ridge
    on: str
    settings: dict[str, Any]  # the options that differ from their defaults, as keywords of the Python API

    @property
    def starts_finished(self) -> bool:
        return self.start_gap <= self.finish_gap

    @property
    def loss_function(self) -> Loss:
        return loss_named(self.loss, self.settings.get("quantile"))


@dataclass(frozen=True)
class Standing:
    """One solver over all the problems that could be read."""

    solver: str
    converged: int
    files: int  # that it could take
    skipped: int
    wins: int
    relative_time: float  # the geometric mean of its `ratios`
    seconds: float  # of its steps, in the runs that converged
    finished: int
    ratios: dict[str, float]  # for each problem that it finished: its cost as a multiple of the winner's

    def share_within(self, factor: float) -> float:
        """Its performance profile: the share of problems that it finished within this factor of the winner's cost."""
        return sum(ratio <= factor for ratio in self.ratios.values()) / (self.files or 1)


@dataclass(frozen=True, kw_only=True)
class RaceResult:
    """Runs are in the order asked, problem by problem. There is a ranking if there can be several problems."""

    runs: list[Run]
    problems: list[RaceProblem]
    notes: list[Note]
    repeat: int
    ranking: list[Standing] | None = None
    version: str

    def runs_on(self, problem: RaceProblem) -> list[Run]:
        return [run for run in self.runs if run.problem == problem.name]

    def skipped(self, problem: RaceProblem) -> list[SkippedRun]:
        return [run for run in self.runs_on(problem) if isinstance(run, SkippedRun)]


@dataclass(frozen=True, eq=False)
class Course:
    """A problem that is ready to be raced on."""

    name: str
    file: str
    posed: Posed
    minimum: Floats | None  # in the solvers' coordinates; None if the default solver did not converge
    rank: Rank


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
        ranked_by=course.rank,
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
