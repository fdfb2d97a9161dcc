"""The result of `compare`, from which every report and file is written."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any, TypeAlias

import numpy as np

from linfit.estimation.entrants import Setting
from linfit.inference.curvature import Curvature
from linfit.notes import Note
from linfit.objectives.losses import loss_named
from linfit.objectives.losses.base import Loss
from linfit.results.run import Decline, RunSummary
from linfit.solvers._solution import Status
from linfit.summary.counts import RowCounts

_LEVEL = 1.05  # times the faster run's seconds
_LEVEL_UNREPEATED = 1.25  # the same, if either was timed too seldom to show its spread
_ENOUGH_TIMINGS = 5


@dataclass(frozen=True)
class Finish:
    """What a run had spent when it came within the finish line to stay. Passes and seconds include its set-up."""

    iterations: int
    passes: int
    seconds: float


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
    passes: int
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
    decline: Decline | None = field(default=None, metadata={"inline": True})
    sweep: Setting | None = None

    def is_level_with(self, faster: "RaceRun") -> bool:
        """Whether both finished, and they differ by less than their timings do."""
        if not (self.finish and self.timing and faster.finish and faster.timing):
            return False
        first = faster.finish.seconds
        level = _LEVEL if min(self.timing.count, faster.timing.count) >= _ENOUGH_TIMINGS else _LEVEL_UNREPEATED
        reach = max(min(faster.timing.upper_quartile, 2 * first), level * first)
        return self.timing.lower_quartile <= first or self.finish.seconds <= reach

    @property
    def standing(self) -> tuple[bool, bool, float]:
        """Sorts runs: by their seconds to the finish, and then those that did not finish by their gap."""
        if self.finish is not None:
            return (False, False, self.finish.seconds)
        lost = self.run.status is Status.DIVERGED or not self.run.gap >= 0
        return (True, lost, 0.0 if lost else self.run.gap)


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
    ratios: dict[str, float]  # for each problem that it finished: its seconds as a multiple of the winner's

    def share_within(self, factor: float) -> float:
        """Its performance profile: the share of problems that it finished within this factor of the winner's time."""
        return sum(ratio <= factor for ratio in self.ratios.values()) / (self.files or 1)


@dataclass(frozen=True, kw_only=True)
class RaceResult:
    """Runs are in the order asked, problem by problem. There is a ranking under --each and --suite."""

    runs: list[Run]
    problems: list[RaceProblem]
    notes: list[Note]
    repeat: int
    ranking: list[Standing] | None = None
    version: str

    def finishing_order(self, problem: RaceProblem) -> list[RaceRun]:
        return in_finishing_order([run for run in self.runs if run.problem == problem.name])

    def skipped(self, problem: RaceProblem) -> list[SkippedRun]:
        return [run for run in self.runs if isinstance(run, SkippedRun) and run.problem == problem.name]


def in_finishing_order(runs: Sequence[Run]) -> list[RaceRun]:
    return sorted((run for run in runs if isinstance(run, RaceRun)), key=lambda run: run.standing)
