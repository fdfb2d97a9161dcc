"""What a run leaves behind."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from linfit.numerics.linalg import Floats, Integers
from linfit.objectives.problem import Certificate
from linfit.solvers._solver import Convergence, Step

MILESTONES = {"1e-3": 1e-3, "1e-6": 1e-6, "1e-9": 1e-9}
SMALL_MODEL = 10  # coefficients; such a model's iterates are all kept
MOST_UPDATES = 2000  # that are kept of a stochastic run
_DRAWABLE = 3  # coefficients
_DENSE = 1000  # every iteration up to here is kept; later ones are 1% apart
OUT_OF_TIME = "it used all its time"


def room_for_updates(size: int, each_epoch: int) -> Floats:
    """An array for a stochastic run's first updates. It has no rows unless they can be drawn and told apart."""
    small = size <= _DRAWABLE and each_epoch <= MOST_UPDATES // 2
    return np.empty((MOST_UPDATES if small else 0, size))


class Point(NamedTuple):
    iteration: int
    seconds: float
    sse: float
    log_likelihood: float
    gap: float
    gradient_norm: float
    step_norm: float
    learning_rate: float


class Progress(NamedTuple):
    """What a run had spent on its steps, without its set-up."""

    iterations: int
    passes: float  # a whole number, or NaN if they cannot be counted
    seconds: float


class Judged(NamedTuple):
    """A step, with the referee's view of it and what the run had then spent."""

    step: Step
    certificate: Certificate
    progress: Progress


class Update(NamedTuple):
    w: Floats
    iteration: int
    rows: Integers  # the places in the file of those that it used


@dataclass
class Trace:
    """`passes`, `values` and `path` go with `points`, place by place.

    Unless the model is small, `path` ends with iteration `kept_steps`.
    """

    points: list[Point] = field(default_factory=list)
    path: list[Floats] = field(default_factory=list)
    reached: dict[str, float] = field(default_factory=dict)  # seconds until each milestone
    passes: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)  # of the objective
    updates: list[Update] = field(default_factory=list)  # the early ones of a small stochastic run
    kept_steps: int = 0

    def wants(self, iteration: int) -> bool:
        return iteration <= max(_DENSE, self.kept_steps) or iteration >= 1.01 * self.points[-1].iteration

    def add(self, point: Point, w: Floats, passes: float = 0, value: float = math.nan) -> None:
        self.points.append(point)
        self.passes.append(passes)
        self.values.append(value)
        if len(w) <= SMALL_MODEL or point.iteration <= self.kept_steps:
            self.path.append(w)

    def mark(self, gap: float, seconds: float) -> None:
        for name, milestone in MILESTONES.items():
            if gap <= milestone and seconds < self.reached.get(name, math.inf):
                self.reached[name] = seconds

    def unmark(self, gap: float) -> None:
        """A milestone that the run has left again was not reached."""
        self.reached = {name: seconds for name, seconds in self.reached.items() if gap <= MILESTONES[name]}

    def spaced(self, count: int = 12) -> list[Point]:
        """The start, and up to `count` − 1 later points evenly spaced in log(iteration)."""
        if len(self.points) <= count:
            return self.points
        kept = np.array([point.iteration for point in self.points])
        chosen = [0]
        for left in range(count - 1, 0, -1):
            here = int(kept[chosen[-1]])
            goal = round(here * (kept[-1] / here) ** (1 / left)) if here else 1
            chosen.append(min(max(int(kept.searchsorted(goal)), chosen[-1] + 1), len(kept) - 1))
        return [self.points[index] for index in dict.fromkeys(chosen)]

    @property
    def observed_rate(self) -> float | None:
        """The mean factor by which the gap shrank each iteration, over the later half of the run."""
        last = self.points[-1]
        middle = next(point for point in self.points if point.iteration >= last.iteration // 2)
        if middle is last or not (0 < middle.gap < math.inf and last.gap < math.inf):
            return None
        return float((last.gap / middle.gap) ** (1 / (last.iteration - middle.iteration)))

    @property
    def observed_power(self) -> float | None:
        """p such that the gap fell like 1/iterationᵖ, fitted to all but the first tenth of the run."""
        first = max(self.points[-1].iteration // 10, 1)
        later = [point for point in self.points if point.iteration >= first and 0 < point.gap < math.inf]
        if len(later) < 3:
            return None
        iterations = np.log([point.iteration for point in later])
        gaps = np.log([point.gap for point in later])
        return -float(np.polyfit(iterations, gaps, 1)[0])


class Status(StrEnum):
    """How a run ended."""

    RUNNING = "running"
    CONVERGED = "converged"
    MAX_ITER = "max_iter"  # out of iterations or time
    STALLED = "stalled"
    DIVERGED = "diverged"
    SKIPPED = "skipped"  # it never began


@dataclass
class Solution:
    """Where a run ended, why, and at what cost."""

    w: Floats
    status: Status = Status.RUNNING
    reason: str | None = None
    iterations: int = 0
    passes: float = 0
    gap: float = math.inf
    seconds: float = 0.0  # of its steps alone
    eigenvalue_seconds: float = 0.0  # of those, on measuring a curvature that changes
    setup_seconds: float = 0.0  # of loading or compiling code, which no ranking counts
    referee_seconds: float = 0.0
    trace: Trace = field(default_factory=Trace)
    set_up: dict[str, float] = field(default_factory=dict)  # seconds of the problem's shared work that it used, by name
    finish: Progress | None = None  # when its gap came within the finish gap to stay
    value: float = math.nan  # of the objective, in the solver's units
    tolerance: float = math.nan
    budget: int = 0  # of iterations
    convergence: Convergence = Convergence.LINEAR

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @property
    def out_of_time(self) -> bool:
        return self.reason == OUT_OF_TIME

    @property
    def observed_rate(self) -> float | None:
        """The factor by which the gap shrank each iteration, for a solver that has a steady one."""
        return self.trace.observed_rate if self.convergence is Convergence.LINEAR else None
